"""Runs benchmarks for `make bench`, and prints a Markdown table for each.

A missed target is marked. Only a benchmark that cannot run makes the exit status 1.
"""

import argparse
import os
import re
import runpy
import sys
import tempfile
import traceback
from pathlib import Path

from ..paths import ROOT
from .bench import Bench

SCALES = {
    "s": [(1, "s"), (1e-3, "ms"), (1e-6, "µs"), (1e-9, "ns")],
    "B": [(1e9, "GB"), (1e6, "MB"), (1e3, "kB"), (1, "B")],
    "/s": [(1e6, "M/s"), (1e3, "k/s"), (1, "/s")],
}


def quantity(value, unit):
    factor, name = next((scale for scale in SCALES.get(unit, []) if abs(value) >= scale[0]),
                        (1, unit))
    value /= factor
    return f"{value:{',.0f' if abs(value) >= 100 else '.3g'}} {name}".strip()


def figure(series, unit=""):
    spread = f" ±{series.spread:.0%}" if len(series.values) > 1 else ""
    return quantity(series.median, unit) + spread


def cells(row):
    bounds = [f"{sign} {quantity(bound, '' if row.theirs else row.unit)}"
              for sign, bound in (("≥", row.at_least), ("≤", row.at_most)) if bound is not None]
    beside = [f"{row.peer}: {figure(row.theirs, row.unit)}", figure(row.judged)] \
        if row.theirs else ["", ""]
    verdict = ("met" if row.met else "MISSED") if bounds else ""
    return [row.label, figure(row.ours, row.unit), *beside, ", ".join(bounds), verdict]


def print_table(rows):
    table = [["measure", "kprof", "beside", "ratio", "target", ""], *map(cells, rows)]
    widths = [max(3, *map(len, column)) for column in zip(*table)]
    table.insert(1, ["-" * width for width in widths])
    for line in table:
        print("|", " | ".join(map(str.ljust, line, widths)), "|", flush=True)


def run_one(script, runs):
    print(f"\n## {script.stem.removeprefix('bench_')}\n", flush=True)
    with tempfile.TemporaryDirectory(prefix="kprof-bench-") as folder:
        bench = Bench(Path(folder), runs)
        try:
            runpy.run_path(str(script))["run"](bench)
            return True
        except Exception:
            traceback.print_exc()
            return False
        finally:
            bench.close()
            print_table(bench.rows)


def main():
    scripts = {path.stem.removeprefix("bench_"): path
               for path in sorted(ROOT.glob("tests/bench/bench_*.py"))}
    parser = argparse.ArgumentParser(prog="make bench", description=__doc__)
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("names", nargs="*")
    args = parser.parse_args()
    for name in set(args.names) - scripts.keys():
        parser.error(f"no benchmark is called {name}; there are: {' '.join(scripts)}")
    model = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    print(f"{os.cpu_count()} CPUs, {model[0] if model else os.uname().machine}, Linux "
          f"{os.uname().release}, load {os.getloadavg()[0]:.1f}. Medians of up to {args.runs} "
          "alternating runs, ± half their range.")
    return not all([run_one(scripts[name], args.runs) for name in args.names or scripts])


sys.exit(main())
