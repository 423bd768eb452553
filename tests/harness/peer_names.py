"""Compares kprof's functions, inlined calls, files and lines with llvm-symbolizer's.

Any difference but these kinds is a fault:

padding      kprof has no name between two functions; LLVM has the line or label before them.
alias        kprof has the most public symbol of that code; LLVM has DWARF's name, or any symbol.
shared       kprof has one marked name for folded functions; LLVM has one of them, with its lines.
fuller name  kprof has an inlined C function's name in the source, and a C++ function's scopes where
             gcc left out the mangled name; LLVM has `__GI_abort`, and a bare `operator()`.
label        kprof has the symbol of size zero that starts the code; LLVM has none, or a label
             within one of NASM's macros.
"""

import json
import os
import random
import re
from bisect import bisect
from collections import Counter, defaultdict
from pathlib import Path
from typing import NamedTuple

from .elf_files import by_build_id, code_symbols
from .paths import KPROF
from .process import run

LIBC = next(line.split()[-1] for line in Path("/proc/self/maps").read_text().splitlines()
            if line.endswith("/libc.so.6"))


class Frame(NamedTuple):
    name: str
    file: str
    line: int


def random_addresses(path, count):
    """Anywhere in .text, the padding between functions included, as text for both tools."""
    header = re.search(r" \.text +\w+ +(\w+) \w+ (\w+)", run("readelf", "-SW", path).stdout)
    start, size = int(header[1], 16), int(header[2], 16)
    chosen = random.Random(1).sample(range(start, start + size), min(count, size))
    return "".join(f"{address:#x}\n" for address in chosen)


def our_command(path):
    return [KPROF, "symbolize", "--elf", path, "--inlines", "--no-demangle"]


def their_command(path):
    return ["llvm-symbolizer", "--no-demangle", "--output-style=JSON", f"--obj={path}"]


def our_chains(text):
    """Maps each address to its frames, innermost first."""
    chains = defaultdict(list)
    for row in text.splitlines():
        address, name, _, place = (row.split("\t") + ["", ""])[:4]
        file, _, line = place.rpartition(":")
        frames = [Frame(re.sub(r"(\+0x\w+|_\[i\])$", "", name), file, int(line or 0))]
        chains[int(address, 16)] += frames if name != "??" else []
    return chains


def their_chains(text):
    answers = map(json.loads, text.splitlines())
    return {int(answer["Address"], 16): [Frame(frame["FunctionName"], frame["FileName"],
                                               frame["Line"]) for frame in answer["Symbol"]]
            for answer in answers}


class Judge:
    """Sorts differences into kinds by nm's list of symbols. "unexplained" is a fault."""

    def __init__(self, path):
        debug = by_build_id(path)
        self.ranges = defaultdict(list)
        for start, size, name in code_symbols(debug if debug.exists() else path):
            self.ranges[name].append((start, size))
        self.sized = sorted({span for spans in self.ranges.values() for span in spans if span[1]})

    def in_any_symbol(self, address):
        after = bisect(self.sized, (address + 1,))
        return any(address - start < size for start, size in self.sized[max(after - 8, 0):after])

    def covers(self, name, address):
        return any(0 <= address - start < size for start, size in self.ranges[name])

    def kind(self, address, ours, theirs):
        if not ours:
            return "unexplained" if self.in_any_symbol(address) else "padding"
        first, mark, _ = ours[-1].name.partition(" [shared with ")
        if mark:
            covering = [name for name in list(self.ranges) if self.covers(name, address)]
            return "shared" if first in covering and len(covering) > 1 else "unexplained"
        if len(ours) != len(theirs) or not all(map(same_place, ours, theirs)):
            return "unexplained"
        if not all(map(same_function, ours[:-1], theirs[:-1])):
            return "unexplained"
        has_no_function = not theirs[-1].name or theirs[-1].name.startswith("..@")
        if has_no_function and any(not size for _, size in self.ranges[ours[-1].name]):
            return "label"
        if ours[-1].name != theirs[-1].name:
            return "alias" if self.covers(ours[-1].name, address) else "unexplained"
        if [frame.name for frame in ours] != [frame.name for frame in theirs]:
            return "fuller name"
        return "same"


def same_place(ours, theirs):
    """Line 0 means that the compiler tells no place."""
    return ours.line == theirs.line and (
        not ours.line or os.path.basename(ours.file) == os.path.basename(theirs.file))


def same_function(ours, theirs):
    inner_alias = re.fullmatch(r"__GI_\w+|__isoc\w+", theirs.name)
    return ours.name == theirs.name or ours.name.endswith("::" + theirs.name) or inner_alias


def compare(path, count):
    """The number of addresses of each kind, and a few of the unexplained ones."""
    addresses = random_addresses(path, count)
    env = {name: value for name, value in os.environ.items() if name != "DEBUGINFOD_URLS"}
    ours = our_chains(run(*our_command(path), input=addresses, env=env).stdout)
    theirs = their_chains(run(*their_command(path), input=addresses, env=env).stdout)
    assert list(ours) == list(theirs), "both answer every address, in order"
    judge = Judge(path)
    kinds = {address: judge.kind(address, ours[address], theirs[address]) for address in ours}
    odd = [(hex(address), ours[address], theirs[address])
           for address, kind in kinds.items() if kind == "unexplained"]
    return Counter(kinds.values()), odd[:5]
