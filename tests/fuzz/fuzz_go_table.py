"""A real Go program is too large to mutate, so the seeds are tiny files with one function."""

import struct

TEXT, TABLE, MODULE, END = 0x100, 0x140, 0x300, 0x4a0


def go_file(magic, name):
    strings = b"\0" + name + b"\0inner\0x.go\0"
    values = b"\0\x02\x04\x30\x3c\0" + b"\x02\x40\0"
    function = struct.pack("<9I", 0, 1, 0, 0, 1, 6, 6, 3, 0) + b"\0" * (4 if magic & 1 else 0)
    function += bytes([0, 2, 0, 4]) + struct.pack("<7I", 0, 0, 6, 0, 0, 0, 0)
    inner = strings.index(b"inner")
    tree = struct.pack("<5I", 0, inner, 8, inner, 8)
    parts = {
        0: struct.pack("<16sHHIQQQIHHHHHH", b"\x7fELF\2\1\1", 2, 62, 1, TEXT, 64, 0, 0, 64, 56, 1,
                       0, 0, 0) + struct.pack("<II6Q", 1, 7, 0, 0, 0, END, END, 1),
        TABLE: struct.pack("<IHBB8Q", magic, 0, 1, 8, 1, 1, TEXT, 80, 72, 80, 144, 176),
        TABLE + 72: struct.pack("<I", strings.index(b"x.go")),
        TABLE + 80: strings,
        TABLE + 144: values,
        TABLE + 176: struct.pack("<4I", 0, 16, 64, 0) + function,
        MODULE - 32: tree,
        MODULE: struct.pack("<2Q160xQ120xQ8xQ", TABLE, TABLE + 80, TEXT, MODULE - 32, MODULE - 32),
        END - 16: b"\xff Go buildinf:",
    }
    image = bytearray(END)
    for offset, part in parts.items():
        image[offset:offset + len(part)] = part
    return bytes(image)


def seeds():
    for magic in (0xfffffff0, 0xfffffff1, 0xfffffffa, 0xfffffffb):
        for name in (b"main", b"systemstack", b"asmcgocall", b"cgocallback"):
            yield go_file(magic, b"runtime." + name)
