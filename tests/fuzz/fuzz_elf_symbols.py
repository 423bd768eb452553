import tempfile
from pathlib import Path

from harness import build_workload, run
from harness.elf_files import put, split

SMALL = ["-shared", "-fPIC", "-nostdlib", "-Wl,-z,noseparate-code,-z,norelro"]


def seeds():
    plain = build_workload("names/inlined.c", *SMALL)
    yield plain
    for flags in ["-gdwarf-4"], ["-gz"], ["-m32"], ["-s"], ["-Wl,-z,ibtplt"]:
        yield build_workload("names/inlined.c", *SMALL, *flags)
    yield build_workload("names/inlined.c", *SMALL, cc="clang")
    yield build_workload("names/inlined.c", *SMALL, cc="g++")
    yield build_workload("names/inlined.c", "-c")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        stripped = split(plain, folder / "stripped", folder / "mini")
        run("xz", "--check=none", "-0", "mini", cwd=folder)
        run("objcopy", "--add-section", ".gnu_debugdata=mini.xz", stripped, cwd=folder)
        run("dwz", "-m", "common", put(plain, folder / "a"), put(plain, folder / "b"), cwd=folder)
        run("llvm-objcopy", "--strip-sections", plain, folder / "bare")
        yield from (path.read_bytes() for path in (stripped, folder / "a", folder / "bare"))
