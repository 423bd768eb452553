"""`-p PID` samples the descendants that the process already has."""

import json
import re
from pathlib import Path

import pytest

from harness import KPROF, Folded, build_workload, run, wait_for, wait_for_cpu
from harness.fleet import QUICK, Agent


def start_server(spawn, *args):
    """The parent's PID and the child's."""
    parent = spawn(build_workload("capture/server.c"), *args, ready="ready").pid
    return parent, int(Path(f"/proc/{parent}/task/{parent}/children").read_text())


def record_while_child_works(kprof, spawn, *args):
    parent, child = start_server(spawn)
    wait_for_cpu(child, 0.3)  # CPU time from before the run must not count
    running = kprof.start_record("-p", parent, "-F", 999, *args)
    wait_for_cpu(child, 0.2)
    return running.stop()


def predicted(result):
    return int(re.search(r"CPU time predicts ([\d,]+)", result.stderr)[1].replace(",", ""))


def test_an_idle_parent_gives_its_workers_stacks_and_their_cpu_time(kprof, spawn):
    result = record_while_child_works(kprof, spawn)
    assert result.folded.count("main", "in_child") > 100
    assert result.folded.count("main", "in_grandchild") > 20
    assert result.folded.total == pytest.approx(predicted(result), rel=0.25)


def test_no_children_leaves_running_descendants_out(kprof, spawn):
    assert record_while_child_works(kprof, spawn, "--no-children").stats["taken"] == 0


def test_a_descendant_that_forks_during_set_up_is_followed(kprof, spawn):
    parent, _ = start_server(spawn, "churn")
    result = kprof.record("-p", parent, "-F", 999, "-d", 1)
    assert result.folded.share("main", "in_grandchild") > 0.6
    assert result.folded.total == pytest.approx(predicted(result), rel=0.3)


def test_the_run_ends_with_the_named_process_though_its_workers_go_on(kprof, spawn):
    parent, child = start_server(spawn)
    running = kprof.start_record("-p", parent, "-F", 999)
    wait_for_cpu(child, 0.1)
    run("kill", parent)
    assert running.wait().folded.count("in_child") > 50


def test_top_and_the_agent_take_descendants_too(kprof, spawn, store):
    parent, _ = start_server(spawn)
    assert "in_child" in kprof("top", "-p", parent, "-F", 999, "-d", 0.5).stdout
    agent = Agent(kprof, store, "-p", parent, *QUICK)
    wait_for(lambda: len(store.files) > 2, "some recordings")
    agent.stop()
    assert kprof("report", store).folded.count("main", "in_grandchild")


def test_an_ancestor_as_target_leaves_kprof_and_its_pipeline_out(kprof):
    script = 'sleep 60 & "$0" --wall -p $$ -d 0.3 --stats stats | cat | sort; kill $!'
    done = run("sh", "-c", script, KPROF, cwd=kprof.folder, env=kprof.env)
    processes = {line.partition(";")[0] for line in done.stdout.splitlines()}
    assert processes == {"sh", "sleep"}
    assert Folded(done.stdout).total and json.loads((kprof.folder / "stats").read_text())["taken"]
