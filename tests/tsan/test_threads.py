"""Each of kprof's threads at work, for `make test-tsan`. A race ends kprof with the status 66."""

import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from harness import KPROF, WORKLOADS, build_workload, run
from harness.fleet import Agent, Pyroscope
from harness.unwind.stacks import build_shapes

JIT = re.compile(r"_\[j\]$")


@pytest.fixture(autouse=True)
def is_sanitized():
    assert b"__tsan_init" in KPROF.read_bytes(), "run this with make test-tsan"


@pytest.fixture
def crowd(spawn, cgroup, tmp_path):
    """Options that choose a large stack, Python, a JIT, and brief processes in the kernel."""
    for command in [
        [build_shapes(), 600, "huge"],
        ["/usr/bin/python3", "-c", "while True: sum(range(1000))"],
        ["node", "--perf-prof", WORKLOADS / "jit/hot.js"],
        ["sh", "-c", "while sleep 0.1; do head -c 4M /dev/urandom >/dev/null; done"],
    ]:
        spawn(*cgroup.command("nice", *command), cwd=tmp_path)
    return ["--cgroup", cgroup, "-F", 99]


def test_record_of_a_command(kprof):
    assert kprof.record("--", build_workload("hot.c"), 0.3).folded.count("main", "hot")


@pytest.mark.parametrize("mode", [[], ["--wall"], ["--off-cpu"]], ids=["cpu", "wall", "off-cpu"])
def test_record_of_a_crowd(kprof, crowd, mode):
    folded = kprof.record(*crowd, *mode, "-d", 3).folded
    assert folded.count("in_huge") and folded.count("sh")


def test_record_that_asks_a_jvm_for_its_names(kprof, spawn):
    java = spawn("java", "-Xmx64m", "-XX:+UseSerialGC", "-XX:-UsePerfData",
                 "-XX:+PreserveFramePointer", WORKLOADS / "jit/Hot.java", ready="ready")
    try:
        assert kprof.record_pid(java.pid, "--no-interp", cpu_seconds=1).folded.count(JIT)
    finally:
        for name in f"perf-{java.pid}.map", f".java_pid{java.pid}":
            Path("/tmp", name).unlink(missing_ok=True)


def test_top_into_a_pipe(kprof, crowd):
    assert "hot" in kprof("top", *crowd, "-d", 3).stdout


@pytest.mark.parametrize("command", ["record", "top"])
def test_progress_and_screens_on_a_terminal(kprof, crowd, command):
    words = " ".join(map(str, [KPROF, command, *crowd, "-d", 3]))
    assert "hot" in run("script", "-qec", words, "/dev/null", cwd=kprof.folder, errors="replace",
                        env={**kprof.env, "TERM": "xterm"}).stdout


@pytest.mark.parametrize("mode", [[], ["--wall"]], ids=["cpu", "wall"])
def test_agent_that_pushes_and_serves_while_retention_removes(kprof, crowd, mode):
    targets = ["/api/profile?format=html", "/api/series", "/metrics", "/healthz",
               "/debug/pprof/profile?seconds=1"] * 2
    with Pyroscope() as steady, Pyroscope() as failing, ThreadPoolExecutor(len(targets)) as pool:
        failing.intercept = lambda headers: 503
        agent = Agent(kprof, "store", *crowd, *mode, "--interval", "200ms", "--max-size", "32K",
                      "--push", steady.url, "--push", failing.url)
        agent.wait_for_more("push_recordings_total", 1, steady.host)
        for _ in range(3):
            statuses = [status for status, _ in pool.map(agent.request, targets)]
            assert statuses == [200] * len(targets), agent.stderr
        agent.wait_for_more("push_dropped_recordings_total", 1, failing.host)
        agent.stop()
