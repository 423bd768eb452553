"""-f otlp, against the same profile as pprof."""

import gzip
import os
from collections import Counter

from harness import build_workload
from harness.elf_files import build_id
from harness.fleet.otlp import Otlp, totals
from harness.fleet.protobuf import Pprof


def read(kprof, name="run.otlp"):
    return Otlp((kprof.folder / name).read_bytes())


def pprof_totals(kprof, column, *keys):
    sums = Counter()
    for labels, stack, values in Pprof(gzip.open(kprof.folder / "run.pb.gz").read()).samples:
        sums[(*(int(labels[key]) if labels[key].isdigit() else labels[key] for key in keys),
              *stack)] += values[column]
    return sums


def test_cpu_samples_have_their_times_frames_and_attributes(kprof):
    program = build_workload("names/inlined.c")
    kprof.record("-o", "run.otlp", "-o", "run.pb.gz", "--", program, 0.1)
    request = read(kprof)
    assert totals(request.samples, "process.pid", "thread.id", "thread.name") == \
        pprof_totals(kprof, 0, "pid", "tid", "thread")
    assert sum(len(each.times) * each.period for each in request.samples) == \
        sum(pprof_totals(kprof, 1).values())
    assert request.scopes == {"kprof"}
    hot = next(each for each in request.samples if each.frames[-1].name == "inner")
    assert (hot.type, hot.period_type) == (("samples", "count"), ("cpu", "nanoseconds"))
    assert hot.resource == {"host.name": os.uname().nodename, "service.name": "inlined",
                            "process.executable.name": "inlined",
                            "process.pid": hot.attributes["thread.id"]}
    assert [frame.name for frame in hot.frames[-4:]] == ["main", "hot", "outer", "inner"]
    for frame in hot.frames[-4:]:
        assert (frame.type, frame.mapping, frame.build_id) == \
            ("native", str(program), build_id(program))
        assert frame.file.endswith("inlined.c") and frame.line


def test_waits_are_in_nanoseconds_and_python_is_told_from_the_kernel(kprof):
    kprof.record("--off-cpu", "-o", "run.pb.zst", "-o", "run.pb.gz", "--", "/usr/bin/python3", "-c",
                 "import threading\nfor _ in range(30): threading.Event().wait(0.01)")
    for flags, has_times in ((), True), (("--no-timeline",), False):
        kprof("report", "run.pb.zst", *flags, "-o", "run.otlp")
        samples = read(kprof).samples
        assert totals(samples, "state") == +pprof_totals(kprof, 1, "state")
        assert {(each.type, each.period, bool(each.times)) for each in samples} == \
            {(("off_cpu", "nanoseconds"), 0, has_times)}
    types = {frame.name: frame.type for each in samples for frame in each.frames}
    assert (types["Event.wait"], types["futex_wait"]) == ("cpython", "kernel")


def test_folded_text_is_filtered_and_cleaned(kprof):
    (kprof.folder / "in.txt").write_bytes(b"main;caf\xe9 3\nmain;other 4\n")
    kprof("report", "in.txt", "--ignore", "other", "-o", "run.otlp")
    (sample,) = read(kprof).samples
    assert totals([sample]) == {("main", "caf\ufffd"): 3}
    assert sample.type == ("samples", "count") and sample.frames[0].type is None
