"""Folded text to a flame graph, against flamegraph.pl and against ten times the input.

Also what the HTML report of the same stacks costs a browser.
"""

import random

from harness import FLAMEGRAPH_PL, KPROF
from harness.bench.browser import browse


def write_stacks(path, count):
    """Distinct walks through one call graph, so that stacks share their roots as real ones do."""
    chance = random.Random(1)
    names = [f"ns{n % 40}::fn{n}" for n in range(5000)]
    callees = [chance.sample(range(len(names)), 4) for _ in names]
    stacks = {}
    while len(stacks) < count:
        walk = [0]
        for step in chance.choices(range(4), (70, 18, 8, 4), k=chance.randint(8, 32)):
            walk.append(callees[walk[-1]][step])
        stacks[";".join(names[n] for n in walk)] = int(chance.paretovariate(1.5))
    path.write_text("".join(f"app;{stack} {value}\n" for stack, value in stacks.items()))
    return path


def run(bench):
    small = write_stacks(bench.folder / "small.folded", 100_000)
    large = write_stacks(bench.folder / "large.folded", 1_000_000)

    def flamegraph_pl():
        with open(bench.folder / "theirs.svg", "w") as out:
            return bench.measure("perl", FLAMEGRAPH_PL, small, stdout=out)

    ours, theirs, tenfold, page = bench.alternate(
        lambda: bench.measure(KPROF, "report", small, "-o", "ours.svg"),
        flamegraph_pl,
        lambda: bench.measure(KPROF, "report", large, "-o", "large.svg"),
        lambda: bench.measure(KPROF, "report", small, "-o", "ours.html"),
        runs=3, warm_up=False)
    bench.ratio("100,000 stacks to SVG: CPU", ours.cpu_s, "flamegraph.pl", theirs.cpu_s, "s",
                at_most=0.1)
    bench.ratio("100,000 stacks to SVG: peak RSS", ours.peak_rss_bytes, "flamegraph.pl",
                theirs.peak_rss_bytes, "B")
    bench.ratio("1,000,000 stacks to SVG: CPU", tenfold.cpu_s, "100,000 stacks", ours.cpu_s, "s",
                at_most=15)
    bench.value("100,000 stacks to HTML: CPU", page.cpu_s, "s")
    bench.value("100,000 stacks to HTML: size", (bench.folder / "ours.html").stat().st_size, "B")

    actions = ["hover", "zoom", "invert", "search"]
    costs = browse(bench, bench.folder / "ours.html", *actions)
    for action in "open", *actions:
        bench.value(f"100,000 stacks in Chromium: {action}", getattr(costs, f"{action}_cpu_s"), "s")
