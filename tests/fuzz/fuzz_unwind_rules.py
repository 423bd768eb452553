import runpy

from harness import ROOT
from harness.fuzz import small_library


def seeds():
    yield small_library("unwind/shapes.c", "-s")
    yield small_library("unwind/shapes.c", "-s", "-m32", "-Wl,--no-eh-frame-hdr")
    yield small_library("unwind/small_table.c", "-s")
    for flags in ["-s"], ["-g1", "-gz", "-fno-asynchronous-unwind-tables"]:
        yield small_library("names/inlined.c", *flags)
    yield from runpy.run_path(str(ROOT / "tests/fuzz/fuzz_go_table.py"))["seeds"]()
