"""Flame graphs as HTML, SVG and speedscope. The checks in a browser are in tests/web."""

import json
import os
import random
import re
from xml.etree import ElementTree

from harness import FLAMEGRAPH_PL, ROOT, run, tool
from harness.recordings import encode_recording

CALLS = """\
app;main;parse;lex 300
app;main;parse;lex;read;sys_read_[k] 100
app;main;parse;alloc 125
app;main;eval;eval;eval;alloc 150
app;main;eval;add_[i] 50
app;main;add 25
app;main;run_[j] 250
"""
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

    A second thread waits for the first half, and is not seen after.
    """
    chance = random.Random(1)
    stacks = [2 if 4200 <= step < 4205 else chance.randrange(2) for step in range(6000)]
    strings = ["", "samples", "count", "wall", "nanoseconds", "process", "thread", "tid", "state",
               "server", "worker", "1", "running", "idler", "2", "blocked",
               "parse", "render", "flush_cache", "poll", "serve"]

    def sample(leaf, count, weight, *values):
        labels = "".join(f"label {{ key: {5 + key} str: {strings.index(value)} }}"
                         for key, value in enumerate(["server", *values]))
        return f"sample {{ location_id: [{leaf}, 5] value: [{count}, {weight}] {labels} }}"

    parts = [f"function {{ id: {n} name: {15 + n} }} "
             f"location {{ id: {n} line {{ function_id: {n} }} }}" for n in range(1, 6)]
    parts += [sample(leaf + 1, count, count * 10**7, "worker", "1", "running")
              for leaf, count in enumerate(map(stacks.count, range(3)))]
    parts += [sample(4, 1, 30 * 10**9, "idler", "2", "blocked"), f"""
        string_table: {json.dumps(strings)} time_nanos: {17 * 10**17} duration_nanos: {60 * 10**9}
        sample_type {{ type: 1 unit: 2 }} sample_type {{ type: 3 unit: 4 }}
        period_type {{ type: 3 unit: 4 }} period: {10**7}
        kprof {{ version: 1 measure: 2 frequency_hz: 100 timeline: 1 }}
        events {{ time: {[0, 0] + [10000] * 5999} sample: {[3, *stacks]} cpu: {[0] * 6001}
                  count: {[1] * 6001} duration: {[30 * 10**6] + [0] * 6000}
                  weight: {[0] * 6001} }}"""]
    return encode_recording("\n".join(parts))


def write_pages(kprof, folder):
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

    convert("timed", timed_recording(), extensions=["html"])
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


def test_pages_work_in_a_browser(kprof, tmp_path):
    write_pages(kprof, tmp_path)
    run("xmllint", "--noout", *tmp_path.glob("*.svg"))
    done = run("node", "--test-reporter=spec", ROOT / "tests/web/all.js", status=None, timeout=600,
               env={**os.environ, "KPROF_PAGES": str(tmp_path), "CHROMIUM": tool("chromium")})
    assert done.returncode == 0, done.stdout + done.stderr
    assert re.search(r"pass [1-9]", done.stdout)


def test_svg_has_the_frames_of_flamegraph_pl(kprof):
    def titles(svg):
        found = ElementTree.fromstring(svg).iter("{http://www.w3.org/2000/svg}title")
        return sorted(re.sub(r"_\[.\]|, [\d.]+%\)|,", "", title.text) for title in found)

    theirs = run("perl", FLAMEGRAPH_PL, input=CALLS).stdout
    assert titles(kprof("report", "-", "-f", "svg", input=CALLS).stdout) == titles(theirs)
    assert len(titles(theirs)) == 15
