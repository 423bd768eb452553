"""Folded text to a flame graph, against flamegraph.pl.

Also what the HTML report of the same stacks costs a browser.
"""

from harness import FLAMEGRAPH_PL, KPROF
from harness.bench.browser import browse
from harness.bench.inputs import write_walks


def run(bench):
    stacks = write_walks(bench.folder / "stacks.folded", 100_000)

    def flamegraph_pl():
        with open(bench.folder / "theirs.svg", "w") as out:
            return bench.measure("perl", FLAMEGRAPH_PL, stacks, stdout=out)

    ours, theirs, page = bench.alternate(
        lambda: bench.measure(KPROF, "report", stacks, "-o", "ours.svg"),
        flamegraph_pl,
        lambda: bench.measure(KPROF, "report", stacks, "-o", "ours.html"),
        runs=3, warm_up=False)
    bench.ratio("100,000 stacks to SVG: CPU", ours.cpu_s, "flamegraph.pl", theirs.cpu_s, "s",
                at_most=0.1)
    bench.ratio("100,000 stacks to SVG: peak RSS", ours.peak_rss_bytes, "flamegraph.pl",
                theirs.peak_rss_bytes, "B")
    bench.value("100,000 stacks to HTML: CPU", page.cpu_s, "s")
    bench.value("100,000 stacks to HTML: size", (bench.folder / "ours.html").stat().st_size, "B")

    actions = ["hover", "zoom", "invert", "search"]
    costs = browse(bench, bench.folder / "ours.html", *actions)
    for action in "open", *actions:
        bench.value(f"100,000 stacks in Chromium: {action}", getattr(costs, f"{action}_cpu_s"), "s")
