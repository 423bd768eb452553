"""Questions to a source through store.h, and the answers that follow from what was written.

What was written is a list of (start in nanoseconds, labels, count).
"""

from collections import Counter, defaultdict

from ..paths import BUILD
from ..process import run
from .store import PERIOD_NS

SECOND = 10**9


def ask(source, question, labels=(), status=0, **options):
    words = [f"{name}={value}" for name, value in options.items() if value is not None]
    done = run(BUILD / "bench/ask_store", source, question, *words,
               *(f"label={label}" for label in labels), status=status)
    return done.stderr if status else [line.split("\t") for line in done.stdout.splitlines()]


def chosen(written, labels, since=0, until=2**64):
    wanted = defaultdict(set)
    for key, value in (label.split("=", 1) for label in labels):
        wanted[key].add(value)
    return [(start, has, count) for start, has, count in written if since <= start < until
            and all(has.get(key, "") in values for key, values in wanted.items())]


def ranked(counts):
    return sorted(counts, key=lambda text: (-counts[text], text.encode()))


def series_of(samples, key, most, step, since, until):
    kinds = sorted({has["profile_type"] for _, has, _ in samples})
    samples = [sample for sample in samples if sample[1]["profile_type"] == kinds[0]]
    totals = Counter()
    for _, has, count in samples:
        totals[has.get(key, "")] += count
    names = ranked(totals)[:most] + ["(others)"] * (len(totals) > most)
    points = {name: [0] * -((since - until) // step) for name in names}
    for start, has, count in samples:
        name = has.get(key, "") if has.get(key, "") in points else "(others)"
        points[name][(start - since) // step] += count
    heading = [kinds[0], "nanoseconds", (kinds + ["-"])[1]] if kinds else ["-"] * 3
    return [heading] + [[name, *(str(count * unit) for count in [sum(counts), *counts]
                                 for unit in (1, PERIOD_NS))] for name, counts in points.items()]


def labels_of(samples, only, most):
    counts = defaultdict(Counter)
    for _, has, count in samples:
        for key, value in has.items():
            counts[key][value] += count
    return [[key, *(field for value in ranked(values)[:most]
                    for field in (value, str(values[value]))), *["..."] * (len(values) > most)]
            for key, values in sorted(counts.items()) if only in (None, key)]
