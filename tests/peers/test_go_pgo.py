"""kprof's profile of a Go program guides `go build -pgo`. It needs Go 1.21 or later."""

import re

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


def from_a_recording(kprof, spawn, store):
    kprof.run("-F", 999, "-o", "run.pb.zst", "--", build_workload("names/guided.go"))
    return ["run.pb.zst"]


def from_the_store_of_a_stripped_program(kprof, spawn, store):
    program = build_workload("names/guided.go", "-ldflags=-s -w")
    shell = spawn("sh", "-c", f"while :; do {program}; done")
    agent = Agent(kprof, store, "-p", shell.pid, *QUICK)
    agent.wait_for_more("samples_total", 700)
    agent.stop()
    shell.kill()
    return [store, "--label", "process=guided"]


def from_clickhouse(kprof, spawn, store):
    _, *options = from_the_store_of_a_stripped_program(kprof, spawn, store)
    (server,) = start_cluster(spawn, kprof.folder, shards=1)
    agent = Agent(kprof, store, "-p", spawn("sleep", 600).pid, "--push", server.url("kprof"))
    agent.wait_until_pushed()
    return [server.url("kprof"), *options]


def test_nothing_is_inlined_without_a_profile(tmp_path):
    assert decisions("off", tmp_path) == (set(), set())


@pytest.mark.parametrize("source", [from_a_recording, from_the_store_of_a_stripped_program,
                                    from_clickhouse])
def test_hot_calls_are_inlined_and_the_cold_one_is_not(kprof, spawn, store, tmp_path, source):
    kprof.run("report", *source(kprof, spawn, store), "-o", "default.pgo")
    inlined, direct = decisions(tmp_path / "default.pgo", tmp_path)
    assert inlined >= {line_of("hot"), line_of("hot, in an inlined function")}
    assert line_of("cold") not in inlined
    assert direct == {line_of("hot, through an interface")}
