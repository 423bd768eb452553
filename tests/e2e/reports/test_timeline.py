"""Each sample's time: parts of a recording, the flight recorder, and exports in time order."""

import json
import re
import time

import pytest
from pytest import approx

from harness import Kprof, build_workload, run, wait_for
from harness.advice import Advice
from harness.fleet import Store
from harness.recordings import encode_recording
from harness.timelines import Event, Source, timeline_recording

HEADER = re.compile(r"^(.+?) +(\d+)/(\d+) +\[(\d+)\] ([\d.]+): +(\d+) (\S+):$")


@pytest.fixture(scope="module")
def phases(tmp_path_factory):
    """cpu.pb.zst and wall.pb.zst, with the times that the program itself told in each."""
    kprof = Kprof(tmp_path_factory.mktemp("phases"))
    kprof.times = {}
    for name, options in (("cpu", []), ("wall", ["--wall"])):
        told = kprof(*options, "-o", f"{name}.pb.zst", "--", build_workload("capture/phases.c"))
        kprof.times[name] = re.findall(r"^at (\S+)$", told.stderr, re.M)
    return kprof


def script_of(kprof, *args):
    """(time, weight, function names) of each sample in the text of perf script."""
    samples = []
    for block in kprof("report", *args, "-f", "script").stdout.strip().split("\n\n"):
        header, *frames = block.split("\n")
        found = HEADER.match(header)
        samples.append((float(found[5]), int(found[6]), [frame.split()[1] for frame in frames]))
    return samples


def test_samples_line_up_with_the_programs_own_clock(phases):
    start, middle, resumed, end = map(float, phases.times["cpu"])
    samples = script_of(phases, "cpu.pb.zst")
    assert len(samples) == phases("report", "cpu.pb.zst").folded.total
    for name, first, last in (("early", start, middle), ("late", resumed, end)):
        times = [at for at, _, frames in samples if name in frames]
        assert len(times) > 100 and times == sorted(times)
        assert first - 0.001 <= times[0] and times[-1] <= last + 0.001


def test_a_wait_keeps_its_interval_and_is_split_by_a_range(phases):
    _, asleep, awake, _ = map(float, phases.times["wall"])
    at, weight, _ = max(script_of(phases, "wall.pb.zst", "--focus", "^nap$"), key=lambda s: s[1])
    assert asleep - 0.001 <= at and at + weight / 1e9 <= awake + 0.001 and weight > 0.1e9
    part = phases("report", "wall.pb.zst", "--from", f"@{awake - 0.2}", "--to", f"@{awake - 0.1}")
    assert part.folded.count("nap") == part.folded.total == approx(100_000, abs=200)


@pytest.mark.parametrize("name", ["cpu", "wall"])
def test_the_parts_before_and_after_a_time_add_up_to_the_whole(phases, name):
    before, after, whole = (phases("report", f"{name}.pb.zst", *options).folded
                            for options in (["--to", "0.1"], ["--from", "100ms"], []))
    assert not before.count("late") and after.count("late") == whole.count("late") > 0
    assert before.total + after.total == approx(whole.total, abs=0 if name == "cpu" else 50)


@pytest.mark.parametrize("part, names", [
    (["--from", "00:00:05"], ["night"]),
    (["--from", "23:59:55", "--to", "00:00:05"], ["before", "after"]),
    (["--from", "23:59:00", "--to", "00:01:00"], ["evening", "before", "after", "night"]),
])
def test_a_time_of_day_may_lie_past_the_recordings_midnight(kprof, part, names):
    """The recording begins at 22:13:20 UTC, which is 23:59:50 in this zone."""
    events = [Event(second * 10**6, "main/1", name)
              for second, name in [(1, "evening"), (9, "before"), (11, "after"), (19, "night")]]
    (kprof.folder / "run.pb").write_bytes(
        timeline_recording(events, 20, Source("cpu", hz=1, period=10**9)))
    folded = kprof("report", "run.pb", *part, env={"TZ": "ZONE-1:46:30"}).folded
    assert {stack[-1] for stack in folded.stacks} == set(names)


def test_a_part_of_a_thinned_timeline_is_an_estimate_with_the_noise_of_its_events(kprof):
    """Each event stands for 100 samples. 6 to 4 against 4 to 6 is no evidence of a change."""
    stacks = [0] * 6 + [1] * 4 + [0] * 4 + [1] * 6
    text = f"""string_table: ["", "samples", "count", "cpu", "nanoseconds", "read", "write"]
        sample_type {{ type: 1 unit: 2 }} sample_type {{ type: 3 unit: 4 }}
        period_type {{ type: 3 unit: 4 }} period: 1000000
        time_nanos: 1700000000000000000 duration_nanos: 2000000000
        function {{ id: 1 name: 5 }} location {{ id: 1 line {{ function_id: 1 }} }}
        function {{ id: 2 name: 6 }} location {{ id: 2 line {{ function_id: 2 }} }}
        sample {{ location_id: 1 value: [990, 990000000] }}
        sample {{ location_id: 2 value: [1010, 1010000000] }}
        kprof {{ version: 1 timeline: 2 }}
        events {{ time: {[0] + [100_000] * 19} sample: {stacks} cpu: {[0] * 20} count: {[100] * 20}
                  duration: {[0] * 20} weight: {[0] * 20} }}"""
    (kprof.folder / "run.pb").write_bytes(encode_recording(text))
    assert "this part is an estimate" in kprof("report", "run.pb", "--from", "1s").stderr
    told = kprof("diff", "run.pb", "--from", "1s").stderr
    assert told.count("this part is an estimate") == 1
    assert "10 samples before, 10 after" in told and "No function changed" in told
    assert "2,000 samples before" in kprof("diff", "run.pb", "run.pb").stderr


def test_a_part_that_is_saved_tells_of_its_own_samples(phases):
    phases("report", "cpu.pb.zst", "--to", f"@{phases.times['cpu'][1]}", "-o", "part.pb.zst")
    again = phases("report", "part.pb.zst")
    assert again.stderr.startswith(f"{again.folded.total} sample")


def test_diff_compares_a_part_with_the_rest_or_with_another(phases):
    late = f"@{phases.times['cpu'][2]}"
    nap = float(phases.times["cpu"][1]) - Store.read(phases.folder / "cpu.pb.zst").start_ns / 1e9
    for parts in (["--from", late], ["--before", f"+0..+{nap:.3f}", "--after", f"{late}..+1h"]):
        table = phases("diff", "cpu.pb.zst", *parts, "-f", "table").stdout
        before, after = re.search(r"^ +(\S+)% +(\S+)% .* late ", table, re.M).groups()
        assert float(before) == 0 and float(after) > 80
    assert "no samples in a function 'early'" in phases("annotate", "early", "cpu.pb.zst", "--from",
                                                        late, status=1).stderr


def test_a_part_that_cannot_be_had_is_refused_with_the_cause(phases):
    def refusal(*args, status=1):
        return phases("report", *args, status=status).stderr

    assert "lies outside cpu.pb.zst, which lasted" in refusal("cpu.pb.zst", "--from", "1h")
    assert "ends before it starts" in refusal("cpu.pb.zst", "--from", 0.2, "--to", 0.1, status=2)
    assert "bad --to 'soon'" in refusal("cpu.pb.zst", "--to", "soon", status=2)
    phases("--no-timeline", "-o", "plain.pb.zst", "--", build_workload("hot.c"), 0.05)
    assert "does not have the time of each sample" in refusal("plain.pb.zst", "--from", 0)
    assert "needs the time of each sample" in refusal("plain.pb.zst", "-f", "script")
    assert "is an input too" in refusal("cpu.pb.zst", "--from", 0.1, "-o", "cpu.pb.zst", status=2)


@pytest.mark.parametrize("name", ["cpu", "wall"])
def test_speedscope_is_in_time_order_with_the_same_total(phases, name):
    scope = json.loads(phases("report", f"{name}.pb.zst", "-f", "speedscope").stdout)
    names = [frame["name"] for frame in scope["shared"]["frames"]]
    thread, = scope["profiles"]
    order = [names[frame] for stack in thread["samples"] for frame in stack
             if names[frame] in ("early", "late")]
    assert order == sorted(order) and len(order) > 200
    assert sum(thread["weights"]) == phases("report", f"{name}.pb.zst").folded.total


def test_the_timeline_is_read_as_the_format_describes_it(kprof):
    """Encoded by protoc from text, so that the writer and the reader cannot drift together."""
    text = """string_table: ["", "samples", "count", "wall", "nanoseconds", "run", "wait"]
        sample_type { type: 1 unit: 2 } sample_type { type: 3 unit: 4 }
        period_type { type: 3 unit: 4 } period: 1000000
        time_nanos: 1700000000000000000 duration_nanos: 3000000000
        function { id: 1 name: 5 } location { id: 1 line { function_id: 1 } }
        function { id: 2 name: 6 } location { id: 2 line { function_id: 2 } }
        sample { location_id: 1 value: [3, 3000000] } sample { location_id: 2 value: [1, 2000007] }
        kprof { version: 1 measure: 2 timeline: 1 }
        events { time: [10, 5] sample: [0, 1] cpu: [3, 0] count: [1, 1] duration: [0, 2000]
                 weight: [0, 7] }
        events { time: 2000000 sample: 0 cpu: 1 count: 2 duration: 0 weight: 0 }"""
    (kprof.folder / "made.pb").write_bytes(encode_recording(text))
    kprof("report", "made.pb", "-o", "again.pb.zst")
    for name in ("made.pb", "again.pb.zst"):
        assert script_of(kprof, name) == [(1700000000.000010, 1000000, ["run"]),
                                          (1700000000.000015, 2000007, ["wait"]),
                                          (1700000002.0, 2000000, ["run"])]


def test_the_flight_recorder_saves_its_last_second_without_a_gap(kprof, spawn):
    sleeper = spawn("sleep", 100)
    recorder = kprof.start_record("--last", "1s", "--wall", "-p", sleeper.pid, "-o", "ring.pb.zst")
    wait_for(lambda: recorder.stderr.endswith("\n"), "the first message")
    pid, = Advice("To save that and go on, run kill -USR1 {}").taken_from(recorder.stderr)
    for count in (1, 2):
        time.sleep(1.3)
        run("sh", "-c", f"kill -USR1 {pid}")
        wait_for(lambda: len([*kprof.folder.glob("ring-*.pb.zst")]) == count, "a saved file")
    recorder.stop()
    for saved in kprof.folder.glob("ring*.pb.zst"):
        assert kprof("report", saved).folded.total == approx(1_000_000, rel=0.05)


def test_the_flight_recorder_forgets_what_ran_before(kprof):
    """early() ends at least 500 ms before the program does."""
    folded = kprof("--last", "450ms", "--", build_workload("capture/phases.c")).folded
    assert folded.count("late") > 0 and not folded.count("early")
