import tempfile
from pathlib import Path

from harness import build_workload, run
from harness.elf_files import put, split
from harness.fuzz import small_library

MACHINE_OFF, ARM64 = 18, b"\xb7"


def seeds():
    plain = small_library("names/inlined.c")
    yield plain
    yield plain.read_bytes()[:MACHINE_OFF] + ARM64 + plain.read_bytes()[MACHINE_OFF + 1:]
    for flags in ["-gdwarf-4"], ["-gz"], ["-gz=zlib-gnu"], ["-m32"], ["-s"], ["-Wl,-z,ibtplt"]:
        yield small_library("names/inlined.c", *flags)
    yield small_library("names/inlined.c", cc="clang")
    yield small_library("names/inlined.c", cc="g++")
    yield small_library("names/folded.c", "-ffunction-sections", "-fuse-ld=lld", "-Wl,--icf=all")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        stripped = split(plain, folder / "stripped", folder / "mini")
        run("xz", "--check=none", "-0", "mini", cwd=folder)
        run("objcopy", "--add-section", ".gnu_debugdata=mini.xz", stripped, cwd=folder)
        run("dwz", "-m", "common", put(plain, folder / "a"), put(plain, folder / "b"), cwd=folder)
        run("dwz", "-5", "-m", "sup", put(plain, folder / "c"), put(plain, folder / "d"),
            cwd=folder)
        run("llvm-objcopy", "--strip-sections", plain, folder / "bare")
        (folder / "info").write_text("license=GPL\0name=my-module\0")
        run("objcopy", "--add-section", ".modinfo=info", build_workload("names/inlined.c", "-c"),
            "module", cwd=folder)
        yield from ((folder / made).read_bytes()
                    for made in ("stripped", "a", "c", "bare", "module"))
