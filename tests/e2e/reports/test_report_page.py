"""Flame graphs as HTML, SVG and speedscope. The checks in a browser are in tests/web."""

import json
import os
import random
import re
from xml.etree import ElementTree

import pytest

from harness import FLAMEGRAPH_PL, ROOT, Kprof, build_workload, run, tool
from harness.advice import Advice
from harness.recordings import encode_recording
from harness.timelines import Event, Source, timeline_recording

CALLS = """\
app;main;parse;lex 300
app;main;parse;lex;read;sys_read_[k] 100
app;main;parse;alloc 125
app;main;eval;eval;eval;alloc 150
app;main;eval;add_[i] 50
app;main;add 25
app;main;run_[j] 250
"""
CPU = Source("cpu", hz=100, period=10**7)
WALL = Source("wall", measure=2, hz=100, period=10**7)
HOSTILE = [
    "</script><script>", "<img src=x>", "]]><!--", "a&amp&b\"'\\", "__proto__", "${x}`", "日本語😀",
    "f (a) (b)", "a#zoom=%+",
]


def wall_recording(host="web-1", lost=3):
    """Ten seconds of two processes, written by protoc from text."""
    strings = [""]

    def text(string):
        if string not in strings:
            strings.append(string)
        return strings.index(string)

    parts = [f"sample_type {{ type: {text(kind)} unit: {text(unit)} }}"
             for kind, unit in [("samples", "count"), ("wall", "nanoseconds")]]
    functions = ["serve", "lock", "hash", "ask"]
    for number, name in enumerate(functions, 1):
        parts.append(f"function {{ id: {number} name: {text(name)} }}"
                     f"location {{ id: {number} line {{ function_id: {number} }} }}")
    for stack, seconds, *values in [
        ("lock serve", 6, "server", "listener", "11", "blocked"),
        ("hash serve", 2, "server", "worker", "12", "running"),
        ("ask", 2, "client", "client", "20", "running"),
    ]:
        frames = [functions.index(name) + 1 for name in stack.split()]
        labels = "".join(f"label {{ key: {text(key)} str: {text(value)} }}"
                         for key, value in zip(["process", "thread", "tid", "state"], values))
        parts.append(f"sample {{ location_id: {frames} value: [4, {seconds * 10**9}] {labels} }}")
    health = {"samples": 12, "lost": lost, "complete_stacks": 12, "frames": 20, "named_frames": 20}
    counters = "".join(f"health {{ name: {text(name)} value: {value} }}"
                       for name, value in health.items())
    parts.append(f"kprof {{ version: 1 measure: 2 host: {text(host)} {counters}"
                 f"event: {text('cpu-clock')} frequency_hz: 99 "
                 f"causes {{ name: {text('ring_full')} value: {lost} }} }}")
    parts.append(f"string_table: {json.dumps(strings)}")
    return encode_recording("\n".join(parts))


def timed_recording():
    """A minute of a thread that serves, sampled each 10 ms, which at 42 s flushes for 50 ms.

    A second thread waits for the first half, and is not seen after. A third hashes throughout.
    """
    chance = random.Random(1)
    events = [Event(0, "idler/2", "serve;poll", wait_us=30 * 10**6)]
    for step in range(6000):
        leaf = "flush_cache" if 4200 <= step < 4205 else chance.choice(["parse", "render"])
        events.append(Event(step * 10_000, "worker/1", f"serve;{leaf}"))
    events += [Event(step * 20_000 + 1, "hasher/3", "hash") for step in range(3000)]
    return timeline_recording(events, 60, WALL)


def paused_recording():
    """A minute of a busy thread's time on a CPU, which lacks 60 ms from 20 s on."""
    chance = random.Random(1)
    return timeline_recording([Event(step * 10_000, "worker/1", f"serve;f{chance.randrange(200)}")
                               for step in range(6000) if not 2000 < step < 2006], 60, CPU)


def shared_recording():
    """Ten seconds of a thread that gets a sixth of a CPU, and from 6 s on stalls for 8 samples."""
    chance = random.Random(1)
    names = ["stall" if 1000 <= step < 1008 else f"f{chance.randrange(20)}" for step in range(1666)]
    return timeline_recording([Event(step * 6000, "worker/1", f"serve;{name}")
                               for step, name in enumerate(names)],
                              10, Source("cpu", hz=1000, period=10**6))


def woken_recording():
    """Each second, a reader waits 300 ms for a writer's commit() and 100 ms for its vacuum().

    From 0.5 s on it sleeps for 100 ms, and at the end it waits for 200 ms that nothing ends.
    """
    wait, wake = "main;get;futex_wait_[k];[woken by server];main", "futex_wake_[k]"
    events = [Event(9_800_000, "reader/1", "main;get;futex_wait_[k];[not woken yet]", 200_000),
              Event(9_900_000, "renamed/2", "main;leave", 1000)]
    for start in range(0, 10**7, 10**6):
        events += [
            Event(start, "reader/1", f"{wait};commit;{wake}", 300_000, waker=2),
            Event(start + 300_000, "reader/1", f"{wait};vacuum;{wake}", 100_000, waker=2),
            Event(start + 500_000, "reader/1",
                  "main;nap;do_nanosleep_[k];[woken by interrupt];hrtimer_wakeup_[k]", 100_000)]
        events += [Event(start + step * 10_000, "writer/2",
                         "main;commit;checksum" if step < 30 else "main;vacuum")
                   for step in range(40)]
    return timeline_recording(events, 10, WALL)


def lined_recording(source):
    """Ten seconds. walk() is at line 3 for the first 2 s, and then calls itself from line 4.

    There it is at line 3 for 1 s, and calls visit() from line 12 for 3 s. main() ends at line 21.
    """
    def stack(step):
        calls = ([("walk", 3)] if step < 200 else [("walk", 4), ("walk", 3)] if step < 300
                 else [("walk", 4), ("walk", 12), ("visit", 30)] if step < 600 else [])
        calls.insert(0, ("main", 20 if calls else 21))
        return ";".join(f"{name}@{source}:{line}" for name, line in calls)

    return timeline_recording([Event(step * 10_000, "worker/1", stack(step))
                               for step in range(1000)], 10, CPU)


def typed_recording():
    """Ten seconds of hash() on a CPU. grow() takes 1 MiB and sync() is hit once in each second."""
    events = [Event(step * 10_000, "worker/1", "main;hash") for step in range(1000)]
    for start in range(500_000, 10**7, 10**6):
        events += [Event(start, "worker/1", "main;grow", source=1, weight=2**20),
                   Event(start, "worker/1", "main;sync", source=2)]
    return timeline_recording(events, 10, CPU, Source("resident", "bytes", measure=1),
                              Source("page_faults", "count", measure=1, period=1))


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    """The folder with the files that the browsers open."""
    folder = tmp_path_factory.mktemp("pages")
    kprof = Kprof(folder)

    def convert(name, *inputs, extensions=("html", "svg")):
        paths = [folder / f"{name}.{number}" for number in range(len(inputs))]
        for path, content in zip(paths, inputs):
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        outputs = [word for extension in extensions for word in ("-o", f"{name}.{extension}")]
        kprof("diff" if len(paths) > 1 else "report", *paths, *outputs)
        return paths

    convert("calls", CALLS, extensions=["html", "svg", "speedscope.json"])
    convert("wall", wall_recording(), extensions=["html", "svg", "speedscope.json"])
    convert("diff", "main;grew 200\nmain;same 390\nmain;gone 410\n",
            "main;grew 1200\nmain;same 800\n")
    convert("hosts", wall_recording(), wall_recording("web-2", lost=0))
    convert("hostile", "".join(f"{name} 1\n" for name in HOSTILE))
    (folder / "hostile.json").write_text(json.dumps(HOSTILE))
    convert("large", "".join(f"main;a{n % 300};b{n // 300} 5\n" for n in range(100_000))
            + "main;a7;b7;needle 1\n", extensions=["html"])
    kprof("report", "calls.0", "--focus", "nothing", "-o", "none.html", "-o", "none.svg")

    script = "def count(): sum(n for n in range(3000000))\ncount()"
    kprof("-o", "python.html", "-o", "python.pb.zst", "--", "/usr/bin/python3", "-c", script)
    kprof("diff", "python.pb.zst", "python.pb.zst", "-o", "python-diff.html")

    (folder / "tree.c").write_text("".join(f"\tstep({n}); // <b>\r\n" for n in range(1, 40)))
    for name, recording in [("timed", timed_recording()), ("paused", paused_recording()),
                            ("woken", woken_recording()), ("typed", typed_recording()),
                            ("shared", shared_recording()),
                            ("lined", lined_recording("/gone/tree.c"))]:
        convert(name, recording, extensions=["html"])
    kprof("report", "lined.0", "-o", "lined.speedscope.json")
    kprof("report", "lined.0", "--source-dir", ".", "-o", "source.html")
    kprof("-o", "stall.html", "--", build_workload("capture/stall.c"))
    convert("recursive", "main;f;g;f 30\nmain;f 10\nmain;[waiting for CPU] 20\nmain;JS:*f 40\n")
    convert("tall", "main;wide 50\nmain;" + ";".join(f"d{n}" for n in range(200)) + " 50\n")

    # Growth in small steps, from well within noise to well beyond it.
    before = "".join(f"f{n} 500\n" for n in range(40)) + "rest 100000\n"
    after = "".join(f"f{n} {500 + 6 * n}\n" for n in range(40)) + f"rest {100000 - 6 * 780}\n"
    steps = convert("steps", before, after, extensions=["html"])
    table = kprof("diff", *steps, "-f", "table", "-n", 100).stdout
    grown = re.findall(r"^ +\S+% +\S+% +\+\S+ .* (f\d+)$", table, re.MULTILINE)
    assert 5 < len(grown) < 35
    (folder / "steps.json").write_text(json.dumps(sorted(grown)))
    run("xmllint", "--noout", *folder.glob("*.svg"))
    return folder


@pytest.mark.parametrize("browser", ["chromium", "firefox-esr"])
def test_pages_work_in_a_browser(pages, browser):
    is_whole = browser == "chromium" or os.environ.get("KPROF_ALL_IN_FIREFOX")
    tests = ROOT / "tests/web" / ("all.js" if is_whole else "quick.js")
    done = run("node", "--test-reporter=spec", tests, status=None, timeout=900,
               env={**os.environ, "KPROF_PAGES": str(pages), "KPROF_BROWSER": tool(browser)})
    assert done.returncode == 0, done.stdout + done.stderr
    assert re.search(r"pass [1-9]", done.stdout)


def test_a_report_holds_source_text_only_on_request_and_only_near_samples(kprof, public_dir):
    source = public_dir / "tree.c"
    source.write_text("".join(f"step({n});\n" for n in range(1, 40)))
    (kprof.folder / "run.pb").write_bytes(lined_recording(source))

    def report(*options):
        return kprof("report", "run.pb", "-f", "html", *options).stdout

    def lines_in(*options):
        return sorted(map(int, re.findall(r"step\((\d+)\);", report(*options))))

    assert Advice("For their text, write the report with --embed-source").is_in(report())
    assert not lines_in()
    assert lines_in("--embed-source") == [*range(1, 7), *range(10, 15), *range(18, 24),
                                          *range(28, 33)]
    assert lines_in("--embed-source", "--ignore", "walk") == [*range(19, 24)]
    source.chmod(0o600)
    assert not lines_in("--embed-source") and lines_in("--source-dir", public_dir)
    assert "changes only the HTML" in kprof("report", "run.pb", "--embed-source").stderr
    assert "--source-dir gone" in kprof("report", "run.pb", "--source-dir", "gone", status=1).stderr


def test_svg_has_the_frames_of_flamegraph_pl(kprof):
    def titles(svg):
        found = ElementTree.fromstring(svg).iter("{http://www.w3.org/2000/svg}title")
        return sorted(re.sub(r"_\[.\]|, [\d.]+%\)|,", "", title.text) for title in found)

    theirs = run("perl", FLAMEGRAPH_PL, input=CALLS).stdout
    assert titles(kprof("report", "-", "-f", "svg", input=CALLS).stdout) == titles(theirs)
    assert len(titles(theirs)) == 15
