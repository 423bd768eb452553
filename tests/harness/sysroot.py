"""Debian's files for the guest's architecture. Run as a module, it prints their folder."""

import functools
import hashlib
from pathlib import Path

from .debian import unpacked
from .paths import ARCH, HOST_ARCH, ROOT

# What tests copy into the guest.
GUEST_PACKAGES = ["btrfs-progs", "libstdc++6", "musl-dev", "python3-minimal", "util-linux"]


@functools.cache
def sysroot():
    """Holds what kprof is built with, and GUEST_PACKAGES. It is / if the host's own files serve."""
    if ARCH == HOST_ARCH:
        return Path("/")
    rows = [line.split() for line in (ROOT / "scripts/packages.txt").read_text().splitlines()]
    packages = [row[1] for row in rows if row[:1] == ["build"] and row[1].endswith("-dev")]
    packages += GUEST_PACKAGES
    digest = hashlib.sha256(repr(packages).encode()).hexdigest()[:8]
    return unpacked(f"sysroot-{digest}", ARCH, packages, depth="all")


if __name__ == "__main__":
    print(sysroot())
