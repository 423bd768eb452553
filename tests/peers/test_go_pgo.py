"""kprof's profile of a Go program guides `go build -pgo`. It needs Go 1.21 or later."""

import re
import subprocess

import pytest
from harness import build_workload, run, tool
from harness.fleet import QUICK, Agent, start_cluster
from harness.paths import WORKLOADS

SOURCE = WORKLOADS / "names/guided.go"


def line_of(comment):
    (number,) = (n for n, line in enumerate(SOURCE.read_text().splitlines(), 1)
                 if line.endswith(f"// {comment}"))
    return number


def decisions(profile, folder):
    """The lines at which the compiler inlines mix(), and those at which it makes a call direct."""
    said = run(tool("go"), "build", f"-pgo={profile}", "-gcflags=-m", "-o", folder / "guided",
               SOURCE, timeout=1800).stderr
    return tuple({int(line) for line in re.findall(rf"guided.go:(\d+):\d+: {what}", said)}
                 for what in ("inlining call to mix", "PGO devirtualizing"))


def run_agent(kprof, spawn, store, *options):
    """On a stripped build. It returns the agent, which still runs."""
    program = build_workload("names/guided.go", "-ldflags=-s -w")
    shell = spawn("sh", "-c", f"read go; {program}; {program}; exec sleep 600",
                  stdin=subprocess.PIPE)
    agent = Agent(kprof, store, "-p", shell.pid, *QUICK, *options)
    shell.stdin.close()
    agent.wait_for_more("samples_total", 700)
    return agent


def from_a_recording(kprof, spawn, store):
    kprof("-F", 999, "-o", "run.pb.zst", "--", build_workload("names/guided.go"))
    kprof("report", "run.pb.zst", "-o", "default.pgo")


def from_a_store(kprof, spawn, store):
    run_agent(kprof, spawn, store).stop()
    kprof("report", store, "--label", "process=guided", "-o", "default.pgo")


def from_the_explorer(kprof, spawn, store):
    agent = run_agent(kprof, spawn, store)
    status, body = agent.request("/api/profile?label=process%3Dguided&format=pprof")
    assert status == 200, body
    (kprof.folder / "default.pgo").write_bytes(body)


def from_clickhouse(kprof, spawn, store):
    (server,) = start_cluster(spawn, kprof.folder, shards=1)
    run_agent(kprof, spawn, store, "--push", server.url("kprof")).wait_until_pushed()
    kprof("report", server.url("kprof"), "--label", "process=guided", "-o", "default.pgo")


def test_nothing_is_inlined_without_a_profile(tmp_path):
    assert decisions("off", tmp_path) == (set(), set())


@pytest.mark.parametrize("source",
                         [from_a_recording, from_a_store, from_the_explorer, from_clickhouse])
def test_hot_calls_are_inlined_and_the_cold_one_is_not(kprof, spawn, store, tmp_path, source):
    source(kprof, spawn, store)
    inlined, direct = decisions(tmp_path / "default.pgo", tmp_path)
    assert inlined >= {line_of("hot"), line_of("hot, in an inlined function")}
    assert line_of("cold") not in inlined
    assert direct == {line_of("hot, through an interface")}
