"""Builds the programs in tests/workloads, once for each set of sources and flags."""

import hashlib
import os
import shutil
import tempfile
from pathlib import Path

from .paths import ARCH, BUILD, HOST_ARCH, ROOT, WORKLOADS
from .process import run, tool

COMPILERS = {".c": "gcc", ".S": "gcc", ".cc": "g++", ".cpp": "g++", ".rs": "rustc", ".go": "go"}
CROSS_PREFIX = "" if ARCH == HOST_ARCH else "aarch64-linux-gnu-"
CORE_LIBRARIES = "-lbpf -ldw -lelf -lzstd -llzma -ldeflate -lz -lxxhash -liberty -lunistring -lm"


def _command(compiler, sources, flags, output):
    if compiler == "go":
        return [compiler, "build", *flags, "-o", output, *sources]
    if compiler == "rustc":
        return [compiler, *flags, "-o", output, *sources]
    return [compiler, "-O2", "-g", "-D_GNU_SOURCE", "-pthread", f"-I{WORKLOADS}", *sources, *flags,
            "-o", output]


def build_workload(source, *flags, cc=None, name=None, env=None):
    """Compiles `source` (a path under tests/workloads, or a list of them) and returns the result.

    The compiler follows from the extension unless `cc` names one. C and C++ get -O2 -g -pthread
    before `flags`. The result is called `name`, or after the first source, and is shared between
    tests: copy it before changing it.
    """
    sources = [WORKLOADS / s for s in (source if isinstance(source, list) else [source])]
    compiler = cc or COMPILERS[sources[0].suffix]
    if CROSS_PREFIX and compiler == "go":
        env = {"GOARCH": ARCH, "CGO_ENABLED": "1", "CC": f"{CROSS_PREFIX}gcc", **(env or {})}
    else:
        compiler = CROSS_PREFIX + compiler
    name = name or sources[0].stem
    headers = sorted({*WORKLOADS.glob("*.h"), *sources[0].parent.glob("*.h")})
    digest = hashlib.sha256(repr((tool(compiler), sources, flags, name, env)).encode())
    for path in sources + headers:
        digest.update(path.read_bytes())
    folder = BUILD / "workloads" / digest.hexdigest()[:16]
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        draft = Path(tempfile.mkdtemp(dir=folder.parent))
        try:
            run(*_command(compiler, sources, flags, draft / name), timeout=600,
                cwd=sources[0].parent, env={**os.environ, **(env or {})})
            draft.chmod(0o755)
            draft.rename(folder)
        except OSError:
            # Another test process may have built the same thing meanwhile.
            if not folder.exists():
                raise
        finally:
            shutil.rmtree(draft, ignore_errors=True)
    return folder / name


def build_with_core(source, folder):
    """Builds a workload that is linked with kprof's own code, into `folder`."""
    program = folder / Path(source).stem
    if not program.exists():
        run("gcc", "-O1", "-D_GNU_SOURCE", "-Iuser", "-Iinclude", "-Wl,--gc-sections",
            WORKLOADS / source, BUILD / "core.a", *CORE_LIBRARIES.split(), "-o", program, cwd=ROOT)
    return program
