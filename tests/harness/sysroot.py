"""The headers and libraries of another architecture. Run as a module, it prints their folder."""

import functools

from .debian import unpacked
from .paths import ARCH, ROOT


@functools.cache
def sysroot():
    rows = [line.split() for line in (ROOT / "scripts/packages.txt").read_text().splitlines()]
    packages = [row[1] for row in rows if row[:1] == ["build"] and row[1].endswith("-dev")]
    return unpacked("sysroot", ARCH, [*packages, "libstdc++6"], depth="all")


if __name__ == "__main__":
    print(sysroot())
