"""Prints line tables of real functions, and what Python itself makes of them, for find_lines.c."""

import argparse
import dis
import sys


def table_and_runs(code):
    if sys.version_info >= (3, 10):
        return code.co_linetable, [run for run in code.co_lines() if run[2] and run[0] < run[1]]
    starts, lines = zip(*dis.findlinestarts(code))
    return code.co_lnotab, list(zip(starts, [*starts[1:], len(code.co_code)], lines))


def show(code):
    table, runs = table_and_runs(code)
    print(sys.version_info.minor, code.co_firstlineno, len(table), *table, len(runs))
    for start, end, line in runs:
        print(start // 2, end // 2 - 1, line)
    for constant in code.co_consts:
        if isinstance(constant, type(code)):
            show(constant)


with open(argparse.__file__, encoding="utf-8") as source:
    show(compile(source.read(), "real", "exec"))
far_apart = "while x:\n" + "\n" * 5000 + " x = (" + " " * 300 + "y +\n" * 200 + "1)"
show(compile(far_apart, "made up", "exec"))
