"""The OpenTelemetry Collector's own receiver decodes kprof's OTLP. It needs Go 1.26 or later."""

import json
import os
from collections import Counter
from pathlib import Path

import pytest
from harness import build_workload, free_port, run
from harness.elf_files import build_id
from harness.fleet import QUICK, Agent
from harness.fleet.gate import post
from harness.fleet.otlp import Frame, Otlp, Sample, totals
from harness.paths import BUILD


class Collector:
    def __init__(self, program, spawn, folder):
        self.host, self._file = f"127.0.0.1:{free_port()}", folder / "decoded"
        self.busy = folder / "decoded.busy"
        spawn(program, self.host.split(":")[1], self._file, ready="ready")

    @property
    def records(self):
        return [json.loads(line) for line in self._file.read_text().splitlines()]

    @property
    def samples(self):
        return [Sample(each["resource"], each["attributes"], tuple(each["type"]),
                       tuple(each["period_type"]), each["period"],
                       [Frame(**frame) for frame in each["frames"][::-1]],
                       each["values"] or [], each["times"] or []) for each in self.records]


@pytest.fixture(scope="module")
def program():
    """Without optimisation it builds in half the time."""
    run("go", "build", "-gcflags=all=-N -l", "-o", BUILD / "collector", ".",
        cwd=Path(__file__).parent / "collector", timeout=3600)
    return BUILD / "collector"


@pytest.fixture
def collector(program, spawn, tmp_path):
    return Collector(program, spawn, tmp_path)


@pytest.mark.parametrize("mode, sample_type", [((), ("samples", "count")),
                                               (("--wall",), ("wall", "nanoseconds"))])
def test_a_file_is_decoded_as_the_tests_in_ci_decode_it(kprof, collector, mode, sample_type):
    gopher = build_workload("names/guided.go")
    kprof.record(*mode, "-d", 1, "-o", "run.otlp", "--", gopher)
    body = (kprof.folder / "run.otlp").read_bytes()
    assert post(f"http://{collector.host}/v1development/profiles", body,
                {"Content-Type": "application/x-protobuf"})[0] == 200
    assert collector.samples == Otlp(body).samples
    hot = next(each for each in collector.samples if each.frames[-1].name == "main.mix")
    assert hot.type == sample_type and hot.times and isinstance(hot.attributes["thread.id"], int)
    source = Path(hot.frames[-1].file).read_text().splitlines()
    assert source[hot.frames[-1].start_line - 1].startswith("func mix(")
    assert (hot.frames[-1].type, hot.frames[-1].mapping) == ("go", str(gopher))


def test_after_an_outage_the_collector_has_what_the_store_has(kprof, spawn, store, collector):
    workload = build_workload("hot.c")
    store.add([({"service_name": "unwanted"}, ["main"], 7)])
    collector.busy.touch()
    agent = Agent(kprof, store, "-p", spawn(workload).pid, *QUICK, "--label", "service_name=shop",
                  "--push", f"otlp://{collector.host}")
    agent.wait_until("push_failures_total", lambda failures: failures >= 2)
    collector.busy.unlink()
    agent.wait_for_more("push_recordings_total", 5)
    agent.wait_for_more("samples_total", 50)
    assert agent.metric("push_refused_samples_total") == 7
    log = agent.stop().stderr
    assert "answered 503: the queue is full" in log and "that service is unwanted" in log

    recordings, stored = [store.read(file) for file in store.files[1:]], Counter()
    for recording in recordings:
        for _, stack, values in recording.samples:
            stored["shop", os.uname().nodename, "hot", *stack] += values[0]
    assert totals(collector.samples, "service.name", "host.name", "process.executable.name") == \
        stored
    assert {(each["start"], each["duration"], each["period"], each["scope"])
            for each in collector.records} == \
        {(each.start_ns, each.duration_ns, each.period, "kprof")
         for each in recordings if each.samples}
    assert all(each["id"] for each in collector.records)
    assert {(frame.type, frame.build_id) for each in collector.samples for frame in each.frames
            if frame.name == "hot"} == {("native", build_id(workload))}
