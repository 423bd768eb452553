import struct

from harness.fuzz import parts


def table():
    names = b"f\0alias\0g\0"
    modules = b"".join(struct.pack("<64s64sQQ", name, b"\2ab", 0x1000, 0x1000)
                       for name in (b"kernel", b"dummy"))
    return (struct.pack("<8sQIIII40s", b"kprofsym", 0, 1, 2, 2, len(names), b"boot") + modules
            + struct.pack("<QQIIII", 0x1000, 0x2000, 0, 0x10, 8, 0x10 | 1 << 20) + names)


def btf():
    """struct task has a member of each of the types before it."""
    integer, pointer, array, composite, enum, typedef = (kind << 24 for kind in (1, 2, 3, 4, 6, 8))
    words = [6, integer, 4, 32,
             0, pointer, 1,
             0, array, 0, 1, 1, 4,
             6, enum | 1, 4, 6, 7,
             6, typedef, 4,
             1, composite | 5, 64]
    for member in range(1, 6):
        words += [6, member, 64 * member]
    types, names = struct.pack(f"<{len(words)}I", *words), b"\0task\0x\0"
    header = struct.pack("<HBB5I", 0xeb9f, 1, 0, 24, 0, len(types), len(types), len(names))
    return header + types + names


def sideband():
    lost, comm, exit_, fork, mmap2, ksymbol = 2, 3, 4, 7, 10, 17
    task = struct.pack("<4IQ", 7, 1, 7, 1, 0)
    bodies = {fork: task, exit_: task, lost: bytes(16), comm: struct.pack("<II8s", 7, 7, b"a"),
              mmap2: struct.pack("<II7Q8s", 7, 7, 0x1000, 0x1000, 0, 8, 12, 1, 5, b"/a"),
              ksymbol: struct.pack("<QIHH8s", 0x1000, 16, 1, 0, b"prog")}
    return parts(*(struct.pack("<IHH", kind, 1 << 13, 0) + body + struct.pack("<Q", kind)
                   for kind, body in bodies.items()))


def kcore():
    return (struct.pack("<16sHHIQQQIHHHHHH", b"\x7fELF\2\1\1", 4, 62, 1, 0, 64, 0, 0, 64, 56, 1,
                        0, 0, 0) + struct.pack("<II6Q", 1, 7, 0, 0x1000, 0, 120, 120, 1))


def seeds():
    for parser, make in enumerate([table, btf, sideband, kcore]):
        yield bytes([parser]) + make()
