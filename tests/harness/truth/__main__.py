"""make test-truth: checks every program, and prints a table and what went wrong.

Each program's result is kept in build/truth-runs/NAME/result.json as soon as it is known.
"""

import argparse
import collections
import json
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor

from ..paths import BUILD
from ..unwind.perf_stacks import perf_counts_of_endless
from . import PROGRAMS, Score, check, command_of

COLUMNS = ["stacks", "distinct", "in_bpf", "stepped", "whole", "wrong", "unchecked", "by_gdb",
           "finished", "gdb_wrong"]
PERF_COLUMNS = ["perf", "perf_whole"]
LEAST_PROGRAMS, LEAST_STACKS = 30, 50000


def parse_arguments():
    parser = argparse.ArgumentParser()
    parser.add_argument("names", nargs="*", help="parts of the programs' names")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--stops", type=int, default=1200, help="of each program")
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--examples", type=int, default=1, help="of each kind of failure")
    parser.add_argument("--perf", action="store_true", help="add the stacks that perf finishes")
    parser.add_argument("--resume", action="store_true", help="keep the last run's results")
    return parser.parse_args()


def result_path(name):
    return BUILD / "truth-runs" / name / "result.json"


def kprof_result(name, args):
    path = result_path(name)
    if args.resume and path.exists():
        return json.loads(path.read_text())
    shutil.rmtree(path.parent, ignore_errors=True)
    path.parent.mkdir(parents=True)
    try:
        score = check(name, path.parent, args.stops, args.seed, jobs=args.jobs)
    except AssertionError as error:
        return {"counts": {}, "report": f"It could not be checked: {str(error)[-1500:]}\n"}
    result = {"counts": score.counts, "report": score.explain(args.examples)}
    path.write_text(json.dumps(result))
    return result


def add_perf(name, result):
    path = result_path(name)
    if result["counts"] and "perf" not in result["counts"]:
        counts = perf_counts_of_endless(command_of(name, path.parent), path.parent)
        result["counts"]["perf_whole"], result["counts"]["perf"] = counts
        path.write_text(json.dumps(result))
    return result


def print_row(name, cells):
    print(f"{name:<19}", *(f"{cell:>9}" for cell in cells), flush=True)


def print_table(names, results, columns):
    """Prints each row as it comes. Returns the results by name, and their total."""
    by_name, total = {}, collections.Counter()
    print_row("", columns)
    for name, result in zip(names, results):
        by_name[name] = result
        total.update(result["counts"])
        print_row(name, (result["counts"].get(column, 0) for column in columns))
    print_row(f"all {len(names)}", (total[column] for column in columns))
    return by_name, total


def main():
    args = parse_arguments()
    names = [name for name in PROGRAMS if any(part in name for part in args.names or [""])]
    with ThreadPoolExecutor(args.jobs) as pool:
        results, total = print_table(names, pool.map(lambda name: kprof_result(name, args), names),
                                     COLUMNS)
    for name, result in results.items():
        if result["report"]:
            print(f"\n{name}:\n{result['report']}", end="")
    if args.perf:
        print_table(names, map(add_perf, names, results.values()), PERF_COLUMNS)
    is_enough = args.names or len(names) >= LEAST_PROGRAMS and \
        total["stacks"] - total["unchecked"] >= LEAST_STACKS
    all_ran = all(result["counts"] for result in results.values())
    holds = Score(total).holds() and is_enough and all_ran
    print("It holds." if holds else "It does not hold.")
    return not holds


sys.exit(main())
