"""make test-truth: checks every program, and prints a table and what went wrong."""

import argparse
import collections
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor

from ..paths import BUILD
from ..perf_stacks import perf_share_of_endless
from . import PROGRAMS, Score, check, command_of

COLUMNS = ["stacks", "in_bpf", "stepped", "whole", "wrong", "unchecked", "by_gdb", "finished",
           "gdb_wrong"]
LEAST_PROGRAMS, LEAST_STACKS = 30, 50000


def row(name, cells):
    print(f"{name:<20}", *(f"{cell:>9}" for cell in cells), flush=True)


def new_folder(name):
    folder = BUILD / "truth-runs" / name
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    return folder


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("names", nargs="*", help="parts of the programs' names")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--stops", type=int, default=1300, help="of each program")
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--examples", type=int, default=1, help="of each kind of failure")
    parser.add_argument("--perf", action="store_true", help="add the share that perf finishes")
    args = parser.parse_args()
    names = [name for name in PROGRAMS if any(part in name for part in args.names or [""])]
    total, reports, broken = Score(), [], []

    def check_one(name):
        folder = new_folder(name)
        try:
            return check(name, folder, args.stops, args.seed, jobs=args.jobs)
        except AssertionError as error:
            broken.append(f"\n{name} could not be checked: {str(error)[-1500:]}")
            return Score()

    row("", COLUMNS)
    with ThreadPoolExecutor(args.jobs) as pool:
        for name, score in zip(names, pool.map(check_one, names)):
            row(name, (score.counts[column] for column in COLUMNS))
            total.counts += collections.Counter(score.counts)
            if score.findings:
                reports.append(f"\n{name}:\n{score.explain(args.examples)}")
    row(f"all {len(names)}", (total.counts[column] for column in COLUMNS))
    print(*reports, *broken, sep="")
    for name in names if args.perf else []:
        folder = new_folder(name)
        row(name, [f"perf finishes {perf_share_of_endless(command_of(name, folder), folder):.1%}"])
    is_enough = args.names or len(names) >= LEAST_PROGRAMS and \
        total.counts["stacks"] - total.counts["unchecked"] >= LEAST_STACKS
    holds = total.holds() and is_enough and not broken
    print("It holds." if holds else "It does not hold.")
    return not holds


sys.exit(main())
