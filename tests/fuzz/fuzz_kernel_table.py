import struct


def seeds():
    names = b"f\0alias\0g\0"
    modules = b"".join(struct.pack("<64s64sQQ", name, b"\2ab", 0x1000, 0x1000)
                       for name in (b"kernel", b"dummy"))
    yield (struct.pack("<8sQIIII40s", b"kprofsym", 0, 1, 2, 2, len(names), b"boot") + modules
           + struct.pack("<QQIIII", 0x1000, 0x2000, 0, 0x10, 8, 0x10 | 1 << 20) + names)
