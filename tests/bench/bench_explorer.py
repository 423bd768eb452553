"""The explorer's queries over a week of one simulated host's store, whose files are cached."""

import shutil
import time
from concurrent.futures import ThreadPoolExecutor

from harness.fleet.served import serve

HOURS = 7 * 24


def run(bench):
    store = bench.folder / "store"
    samples = int(bench.measure(bench.program("week"), store, HOURS).stdout)
    sizes = {kind: [file.stat().st_size for file in store.glob(pattern)]
             for kind, pattern in [("recordings", "????-*/*"), ("summaries", "summaries/*")]}
    bench.ratio("a week's summaries", sum(sizes["summaries"]), "its recordings",
                sum(sizes["recordings"]), "B")
    server = serve(bench.kprof, store)

    def window_of(since):
        window = server.api("range", since=since)
        return {"since": f"@{window['since']}", "until": f"@{window['until']}"}, window["step"]

    def opening(since):
        """What the page asks before it shows the chart and the labels."""
        start = time.monotonic()
        times, step = window_of(since)
        with ThreadPoolExecutor() as pool:
            labels = pool.submit(server.api, "labels", **times)
            chart = server.api("series", **times, step=step, split_by="service_name")
            assert labels.result()["labels"]
        assert since != "all" or sum(each["samples"] for each in chart["series"]) == samples
        return time.monotonic() - start

    def asking(route, **parameters):
        start = time.monotonic()
        server.api(route, **week, **parameters)
        return time.monotonic() - start

    def timed(measure, runs=3):
        return bench.alternate(measure, runs=runs, warm_up=False)[0]

    week, _ = window_of("all")
    bench.value("a week opens", timed(lambda: opening("all")), "s", at_most=2)
    bench.value("a week's flame graph", timed(lambda: asking("profile", format="html")), "s")
    bench.value("a function's cost over a week",
                timed(lambda: asking("series", step="6h", word="layer3::handle_1")), "s")
    bench.value("a week's hosts", timed(lambda: asking("hosts")), "s")
    lately = f"@{server.api('range', since='all')['until'] - 2 * 3600}"
    with_summaries = timed(lambda: opening(lately))
    shutil.rmtree(store / "summaries")
    bench.ratio("2 hours open", with_summaries, "without summaries",
                timed(lambda: opening(lately), runs=1), "s")
