import tempfile
from pathlib import Path

from harness import WORKLOADS, run
from harness.fuzz import parts


def seeds():
    for cc, version, packer in ("gcc", 4, "dwp"), ("gcc", 5, None), ("clang", 5, "llvm-dwp"):
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            run(cc, "-O2", f"-gdwarf-{version}", "-gsplit-dwarf", "-fPIC", "-D_GNU_SOURCE", "-c",
                f"-I{WORKLOADS}", WORKLOADS / "names/inlined.c", cwd=folder)
            run(cc, "-shared", "-nostdlib", "-Wl,-z,noseparate-code,-z,max-page-size=16",
                "inlined.o", "-o", "app", cwd=folder)
            if packer:
                run(packer, "-e", "app", "-o", "app.dwp", cwd=folder)
            for path in folder.glob("*.dw[op]"):
                yield parts((folder / "app").read_bytes(), path.read_bytes())
