"""The shared libraries that a program needs in the guest."""

import re
from pathlib import Path

from ..paths import ARCH, HOST_ARCH
from ..process import run
from ..sysroot import sysroot


def libraries_of(program):
    """Maps each library's path in the guest to its path here. Empty for other kinds of file."""
    with open(program, "rb") as file:
        if file.read(4) != b"\x7fELF":
            return {}
    if ARCH != HOST_ARCH:
        return _from_sysroot(program, {})
    listing = run("ldd", program, status=None).stdout
    return {path: Path(path) for path in re.findall(r"(/\S+) \(0x", listing)}


def _from_sysroot(program, found):
    root = sysroot()
    headers = run("readelf", "--dynamic", "--segments", "--wide", program).stdout
    paths = [root / path for path in re.findall(r"interpreter: /(.*)\]", headers)]
    for name in re.findall(r"\(NEEDED\).*\[(.*)\]", headers):
        paths += [*root.glob(f"lib/*-gnu/{name}"), *root.glob(f"usr/lib/*-gnu/{name}")]
    for path in paths:
        guest_path = f"/{path.relative_to(root)}"
        if guest_path not in found:
            found[guest_path] = path
            _from_sysroot(path, found)
    return found
