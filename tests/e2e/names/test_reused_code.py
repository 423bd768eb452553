"""Addresses that other code takes over get that code's names or none, never the former ones."""

import re
from pathlib import Path

import pytest

from harness import WORKLOADS, build_workload, run, tool


def by_thread(folded, name):
    return folded.where(lambda stack: any(frame.startswith(name + "/") for frame in stack[:2]))


def test_jvm_s_perf_map_lends_no_names_of_unloaded_classes(kprof, spawn, tmp_path):
    run("javac", "-J-XX:TieredStopAtLevel=1", "-d", tmp_path, WORKLOADS / "jit/Churn.java")
    target = spawn(tool("java"), "-Xmx32m", "-XX:+UseSerialGC", "-XX:ReservedCodeCacheSize=4m",
                   "-XX:TieredStopAtLevel=1", "-Xbatch", "-XX:+PreserveFramePointer",
                   "-XX:CompileCommand=quiet", "-XX:CompileCommand=dontinline,Churn::steady",
                   "-XX:SweeperThreshold=0.01", "-cp", tmp_path, "Churn", ready="ready")
    try:
        result = kprof.record("-U", "--no-interp", "--threads", "-d", 2, "-p", target.pid)
    finally:
        target.kill()
        for name in f"perf-{target.pid}.map", f".java_pid{target.pid}":
            Path("/tmp", name).unlink(missing_ok=True)
    assert result.folded.where(lambda stack: "Churn.steady" in stack[-1]).total

    def is_misnamed(stack):
        named = re.search(r"Churn\$(\d+)", stack[-1])
        return named and not stack[1].startswith(named[1])

    assert not result.folded.where(is_misnamed).total
    assert result.stats["causes"]["jit_reused"]


@pytest.mark.parametrize("how", ["over", "swap", "anonymous"])
def test_code_moved_by_mremap_has_its_own_names_and_rules(kprof, how):
    libraries = [build_workload("names/member.c", "-shared", "-fPIC", "-nostdlib", f"-DHOT={hot}",
                                f"-DPAD={pad}") for hot, pad in (("first", 64), ("second", 512))]
    folded = kprof.record("-U", "--threads", "--", build_workload("names/mover.c"), how,
                          *libraries).folded
    for ran, other in ("first", "second"), ("second", "first"):
        own = by_thread(folded, ran)
        assert own.total > 5 and not own.count(other)
        if (how, ran) != ("anonymous", "second"):
            assert own.share("_start", "main", "run", "work", ran) > 0.8


def test_moved_code_that_only_calls_other_code(kprof):
    libraries = [build_workload("names/member.c", "-shared", "-fPIC", "-nostdlib", f"-DHOT={hot}",
                                "-DCALLS_BACK") for hot in ("first", "second")]
    folded = kprof.record("-U", "--threads", "--", build_workload("names/mover.c"), "over",
                          *libraries).folded
    own = by_thread(folded, "second")
    assert own.share("main", "run", "work", "second", "spin") > 0.8 and not own.count("first")
