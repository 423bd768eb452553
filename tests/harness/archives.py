"""Packs libraries so that they can be mapped in place."""

import io
import struct
import zipfile

PAGE = 4096


def aligned_zip(members, prefix=b""):
    """The bytes of a zip in which each of `members`, bytes by name, starts at a page."""
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w") as archive:
        for name, data in members.items():
            entry = zipfile.ZipInfo(name)
            pad = -(len(prefix) + out.tell() + 30 + len(name) + 4) % PAGE
            entry.extra = struct.pack("<HH", 0xd935, pad) + bytes(pad)
            archive.writestr(entry, data)
    return prefix + out.getvalue()


def appended(first, members):
    """`first`, and then each member at a page."""
    for data in members.values():
        first += bytes(-len(first) % PAGE) + data
    return first
