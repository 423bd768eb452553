import runpy

from harness import ROOT
from harness.stacks import build_shapes

SMALL = ("-shared", "-fPIC", "-nostdlib", "-Wl,-z,noseparate-code,-z,norelro,-z,max-page-size=16")


def seeds():
    yield build_shapes(*SMALL, "-s")
    yield build_shapes(*SMALL, "-s", "-m32", "-Wl,--no-eh-frame-hdr")
    yield build_shapes(*SMALL, "-g1", "-gz", "-fno-asynchronous-unwind-tables")
    yield from runpy.run_path(str(ROOT / "tests/fuzz/fuzz_go_table.py"))["seeds"]()
