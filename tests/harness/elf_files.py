"""Strips, splits and questions ELF files for the tests of names."""

import re
import shutil
from pathlib import Path

from .process import run


def build_id(path):
    return re.search(r"Build ID: (\w+)", run("readelf", "-n", path, status=None).stdout)[1]


def by_build_id(path, debug_dir="/usr/lib/debug"):
    """Where the debug file of `path` belongs."""
    digits = build_id(path)
    return Path(debug_dir, ".build-id", digits[:2], f"{digits[2:]}.debug")


def code_symbols(path):
    """(start, size, name) as nm gives them, without versions."""
    lines = run("llvm-nm", "-S", "--defined-only", path).stdout.splitlines()
    return [(int(start, 16), int(size, 16), name.partition("@")[0])
            for start, size, kind, name in (line.split(None, 3) for line in lines)
            if kind in "tTwWi"]


def code_of(path, name):
    """The addresses of a function."""
    return next(range(start, start + size) for start, size, found in code_symbols(path)
                if found == name)


def put(source, path):
    """Copies a file, making the directories above it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(source, path)
    return path


def split(program, stripped, debug=None):
    """Writes a stripped copy, and a debug file if one is named. Returns the former."""
    if debug:
        debug.parent.mkdir(parents=True, exist_ok=True)
        run("objcopy", "--only-keep-debug", program, debug)
    run("strip", put(program, stripped))
    return stripped


def chains(kprof, path, addresses, *options, **run_options):
    """For each address, what `kprof symbolize` says, as "outer;inner"; a set of those."""
    text = kprof("symbolize", "--elf", path, "--inlines", *options, *map(hex, addresses),
                 **run_options).stdout
    found = {}
    for address, name, *_ in (row.split("\t") for row in text.splitlines()):
        found.setdefault(address, []).insert(0, re.sub(r"(\+0x\w+|_\[i\])$", "", name))
    return {";".join(names) for names in found.values()}


def d_names():
    """The mangled names of the functions in D's standard library."""
    library = next(Path("/usr/lib").glob("*/libgphobos.so.*"))
    return re.findall(r" [TW] (_D\d\w+)$", run("nm", "-D", library).stdout, re.M)
