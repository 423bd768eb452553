import struct


def record(kind, time, body):
    return struct.pack("<IIQ", kind, 16 + len(body), time) + body


def seeds():
    rows = struct.pack("<QII", 0x10, 1, 0) + b"a.js\0" + struct.pack("<QII", 0x18, 2, 0) + b"\xff\0"
    yield (struct.pack("<6I2Q", 0x4A695444, 1, 40, 62, 0, 7, 0, 0)
           + record(2, 1, struct.pack("<QQ", 0x10, 2) + rows)
           + record(0, 1, struct.pack("<5Q", 0, 0x10, 0x10, 0x80, 0) + b"f\0code")
           + record(0, 2, struct.pack("<5Q", 0, 0x20, 0x20, 0x10, 1) + b"g\0")
           + record(1, 3, struct.pack("<6Q", 0, 0x100, 0x10, 0x100, 0x80, 0)))
