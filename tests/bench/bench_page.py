"""The HTML report of a million samples, in Chromium."""

import random

from harness import KPROF
from harness.bench.browser import browse
from harness.timelines import Event, Source, timeline_recording

THREADS, SECONDS, HZ = 20, 50, 1000
STACKS = 2500  # in each thread


def made_stacks(chance):
    """Distinct walks through one call graph, with a line for each call."""
    callees = [chance.sample(range(5000), 4) for _ in range(5000)]
    stacks = set()
    while len(stacks) < STACKS:
        function, frames = 0, []
        for step in chance.choices(range(4), (70, 18, 8, 4), k=chance.randint(8, 32)):
            frames.append(f"fn{function}@/src/file{function % 40}.c:{10 * function + step + 1}")
            function = callees[function][step]
        stacks.add(";".join(frames))
    return sorted(stacks)


def run(bench):
    chance = random.Random(1)
    stacks, threads = made_stacks(chance), [f"worker/{tid + 1}" for tid in range(THREADS)]
    count = THREADS * SECONDS * HZ
    # Each sample has another stack than the one before, which is the dearest case.
    events = [Event(at * SECONDS * 10**6 // count, threads[at % THREADS], stack)
              for at, stack in enumerate(chance.choices(stacks, k=count))]
    (bench.folder / "run.pb").write_bytes(
        timeline_recording(events, SECONDS, Source("cpu", hz=HZ, period=10**9 // HZ)))
    del events

    label = f"{count:,} samples of {THREADS * STACKS:,} stacks"
    [writing] = bench.alternate(lambda: bench.measure(KPROF, "report", "run.pb", "-o", "run.html"),
                                runs=3, warm_up=False)
    bench.value(f"{label} to HTML: CPU", writing.cpu_s, "s")
    bench.value(f"{label} to HTML: size", (bench.folder / "run.html").stat().st_size, "B")
    costs = browse(bench, bench.folder / "run.html", "lanes", "first_drag", "drag", "compare")
    for action, words, limit in [("open", "open", 2), ("lanes", "show lanes", None),
                                 ("first_drag", "a drag's first redraw", None),
                                 ("drag", "a drag's redraw, with lanes", 0.1),
                                 ("compare", "compare with the rest", None)]:
        bench.value(f"in Chromium: {words}", getattr(costs, f"{action}_s"), "s", at_most=limit)
        bench.value(f"in Chromium: {words}: CPU", getattr(costs, f"{action}_cpu_s"), "s")
