"""The checked kernel: a small Linux 6.12 that is stricter with kprof than Debian's own.

Clang builds it, so its BTF has type tags and its verifier refuses more. Lockdep and KASAN report
what would be a rare hang or crash elsewhere. It is built once for each checked.config.
"""

import hashlib
import os
import shutil
import tempfile
from pathlib import Path

from ..debian import locked, unpacked
from ..paths import CACHE
from ..process import run, tool

VERSION = "6.12-checked"
CONFIG = Path(__file__).with_name("checked.config")
LLVM = "-16"
TINYCONFIG = "kernel/configs/tiny-base.config", "kernel/configs/tiny.config"
# These have little to do with sampling, and they build much sooner without KASAN.
UNCHECKED_FOLDERS = "crypto", "drivers", "net", "security"
HOURS = 3600


def _make(source, *words):
    run("nice", "make", "-s", f"-j{len(os.sched_getaffinity(0))}", f"LLVM={LLVM}", *words,
        cwd=source, timeout=4 * HOURS, env={"PATH": os.environ["PATH"]})


def _unpack(folder):
    package = unpacked("linux-source-6.12", "amd64", ["linux-source-6.12"])
    run("tar", "-xf", package / "usr/src/linux-source-6.12.tar.xz", "-C", folder, timeout=HOURS)
    source = folder / "linux-source-6.12"
    for name in UNCHECKED_FOLDERS:
        with open(source / name / "Makefile", "a") as makefile:
            makefile.write("\nsubdir-ccflags-y += -fno-sanitize=kernel-address\n")
    return source


def _configure(source):
    wanted = source / "wanted.config"
    wanted.write_text("".join((source / name).read_text() for name in [*TINYCONFIG, CONFIG]))
    _make(source, "allnoconfig", f"KCONFIG_ALLCONFIG={wanted}")
    settings = {line for line in CONFIG.read_text().splitlines() if line.startswith("CONFIG_")}
    dropped = settings - set((source / ".config").read_text().splitlines())
    assert not dropped, f"the kernel's configuration lacks {sorted(dropped)}"


def _build(source, root):
    """Leaves in `root` what a package of Debian's would have."""
    _configure(source)
    _make(source, "bzImage", "modules")
    for folder in ("boot", "lib/modules"):
        (root / folder).mkdir(parents=True)
    shutil.copy(source / "arch/x86/boot/bzImage", root / f"boot/vmlinuz-{VERSION}")
    shutil.copy(source / ".config", root / f"boot/config-{VERSION}")
    for module in source.rglob("*.ko"):
        run(f"llvm-strip{LLVM}", "--strip-debug", module, "-o", root / "lib/modules" / module.name)


def checked_kernel():
    """The folder in the cache that holds it."""
    root = CACHE / f"linux-{VERSION}-{hashlib.sha256(CONFIG.read_bytes()).hexdigest()[:8]}"
    with locked(root):
        if not root.exists():
            for program in (f"clang{LLVM}", f"ld.lld{LLVM}", "pahole", "flex", "bison", "bc"):
                tool(program)
            with tempfile.TemporaryDirectory(dir=CACHE) as folder:
                _build(_unpack(Path(folder)), Path(folder, "root"))
                shutil.move(Path(folder, "root"), root)
    return root
