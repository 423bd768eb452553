import tempfile
from pathlib import Path

from harness import run
from harness.elf_files import by_build_id, split
from harness.fuzz import small_library


def seeds():
    library = small_library("names/inlined.c", "-Wl,--build-id")
    with tempfile.TemporaryDirectory() as folder:
        debug = by_build_id(library, folder)
        program = split(library, Path(folder, "app"), debug)
        run("objcopy", f"--add-gnu-debuglink={debug}", program)
        for source in b"glibc (2.36)", b"python3.11":
            yield b"\n--\n".join([b'ID="debian"', b"/.\n/usr/bin\n/usr/bin/app",
                                  b"Package: app\nSource: " + source + b"\n", program.read_bytes()])
