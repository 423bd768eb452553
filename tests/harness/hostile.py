"""Inputs that are made to do harm, and caps under which kprof must withstand them."""

import struct
from pathlib import Path

from .elf_files import put

GIB = 1 << 30
HUGE_BYTES = 100 * GIB


def capped(memory_mib=1024, cpu_seconds=20):
    """A prefix for a command. Past the first cap allocations fail, and the second kills it."""
    return ["prlimit", f"--as={memory_mib << 20}", f"--cpu={cpu_seconds}"]


def sparse(path, size=HUGE_BYTES, start=b""):
    """Adds `start` to a file, and then a hole up to `size`, which takes no room on disk."""
    with open(path, "ab") as file:
        file.write(start)
        file.truncate(size)
    return path


class Elf:
    """A copy of a 64-bit ELF file whose sections can be changed. The kernel reads none of them, so
    a program still runs."""

    SECTION = struct.Struct("<IIQQQQIIQQ")
    FIELDS = "name type flags addr offset size link info addralign entsize".split()
    SHOFF_AT, PHNUM_AT, SHNUM_AT = 40, 56, 60

    def __init__(self, source, path):
        self.path = put(source, Path(path))
        data = self.path.read_bytes()
        (table_off,) = struct.unpack_from("<Q", data, self.SHOFF_AT)
        count, names = struct.unpack_from("<HH", data, self.SHNUM_AT)
        table = data[table_off:table_off + count * self.SECTION.size]
        self.sections = [dict(zip(self.FIELDS, row)) for row in self.SECTION.iter_unpack(table)]
        self._names = data[self.sections[names]["offset"]:]

    def section(self, name):
        """Its header, as a dict whose changes save() writes."""
        return next(header for header in self.sections
                    if self._names.startswith(name.encode() + b"\0", header["name"]))

    def contents(self, name):
        header = self.section(name)
        return self.path.read_bytes()[header["offset"]:][:header["size"]]

    def append(self, data):
        """Returns where it lies."""
        with open(self.path, "ab") as file:
            file.write(bytes(-file.tell() % 8))
            offset = file.tell()
            file.write(data)
        return offset

    def replace(self, name, data, **fields):
        self.section(name).update(offset=self.append(data), size=len(data), **fields)

    def save(self, count=None):
        """Writes the section headers at the file's end. A `count` of 0 stands for the first
        header's size."""
        table_off = self.append(b"".join(self.SECTION.pack(*row.values()) for row in self.sections))
        with open(self.path, "r+b") as file:
            file.seek(self.SHOFF_AT)
            file.write(struct.pack("<Q", table_off))
            file.seek(self.SHNUM_AT)
            file.write(struct.pack("<H", len(self.sections) if count is None else count))
        return self.path
