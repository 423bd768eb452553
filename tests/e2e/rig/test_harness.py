"""The harness itself: a fault here would let other tests pass wrongly."""

import re
from pathlib import Path

import pytest

from harness import Folded, Processes, build_workload, cpu_seconds, wait_for_cpu


def test_shares_follow_frame_order_and_whole_names():
    folded = Folded("p;main;a;leaf 6\np;main;b c;leaf 3\np;leaf;main 1\n")
    assert folded.share("main", "leaf") == 0.9
    assert folded.share("mai") == 0
    assert folded.self_share(re.compile("^b"), "leaf") == 0.3
    assert folded.self_share("main", "leaf") == 0


def test_line_without_a_count_is_refused():
    with pytest.raises(AssertionError, match="not a folded line"):
        Folded("p;main\n")


def test_workload_runs_in_its_cgroup_until_closed(cgroup):
    with Processes() as processes:
        command = cgroup.child("a").command(build_workload("hot.c"))
        pid = processes.start(*command, ready="ready").pid
        wait_for_cpu(pid, 0.02)
        assert cpu_seconds(pid) >= 0.02
        assert (cgroup.path / "a/cgroup.procs").read_text() == f"{pid}\n"
    assert not Path(f"/proc/{pid}").exists()
