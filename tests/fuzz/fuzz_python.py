import struct

from harness import build_workload

BASE = 0x10000
INTERPRETER, THREAD, FRAME, CODE, NAME, LINES, CFRAME, OUTER = (
    BASE + offset for offset in (0x20, 0x80, 0x140, 0x1c0, 0x2a0, 0x300, 0x700, 0x740))
COMMON = {BASE: INTERPRETER, NAME + 16: 8, NAME + 32: 0x64, NAME + 48: 0x61626364,
          LINES + 16: 900, LINES + 32: 0x01_02_00_d8_02_e8_00_87}
# A free-threaded 3.14's _Py_DebugOffsets, by position.
TABLE = {BASE + 0xc00 + position: number for position, number in {
    0: int.from_bytes(b"xdebugpy", "little"), 16: 1, 72: 16, 192: 8, 208: 72, 216: 152, 224: 160,
    256: 8, 272: 56, 280: 80, 288: 78, 304: 72, 320: 128, 336: 144, 344: 152, 352: 84, 384: 232,
    392: 224, 400: 32, 640: 56}.items()}
# A Thread of 3.12 with a name, and the strings of its outermost frame.
SELF, TYPE, KEYS, VALUES, KEY, FUNCTION, FILE = (
    BASE + offset for offset in (0x3a0, 0x800, 0x3c0, 0x420, 0x440, 0x480, 0x4c0))


def string(address, text):
    words = struct.unpack("<2Q", text.ljust(16, b"\0"))
    return {address + 16: len(text), address + 32: 0x64, address + 40: words[0],
            address + 48: words[1]}


NAMED = {FRAME + 72: SELF, SELF + 8: TYPE, SELF - 24: VALUES - 1, TYPE + 168: 16, TYPE + 880: KEYS,
         KEYS + 8: 0x01_03_03, KEYS + 24: 1, KEYS + 40: KEY, VALUES: NAME, CODE + 128: FUNCTION,
         CODE + 112: FILE, **string(KEY, b"_name"), **string(FUNCTION, b"_bootstrap"),
         **string(FILE, b"threading.py")}
VERSIONS = [
    {INTERPRETER + 8: THREAD, THREAD + 176: 0x7000, THREAD + 24: FRAME, FRAME + 32: CODE,
     FRAME + 104: 20, CODE + 104: NAME, CODE + 112: NAME, CODE + 120: LINES},
    {**TABLE, INTERPRETER + 16: THREAD, THREAD + 152: 0x7000, THREAD + 72: FRAME, FRAME: CODE + 1,
     FRAME + 8: OUTER, FRAME + 56: SELF + 8, FRAME + 72: 1, OUTER + 72: 3 << 48, CODE + 32: 99,
     CODE + 128: KEY, CODE + 144: KEY, CODE + 152: VALUES, CODE + 224: KEYS, KEYS + 16: SELF,
     KEY + 32: 3, KEY + 48: 0x19 << 8, KEY + 56: 0x616263},
    {INTERPRETER + 8: THREAD, THREAD + 176: 0x7000, THREAD + 48: CFRAME, THREAD + 24: FRAME,
     CFRAME + 8: OUTER, FRAME + 32: CODE, FRAME + 96: 20, CODE + 104: NAME, CODE + 112: NAME,
     CODE + 120: LINES},
    {INTERPRETER + 16: THREAD, THREAD + 152: 0x7000, THREAD + 56: CFRAME, CFRAME + 8: FRAME,
     CFRAME + 16: OUTER, FRAME + 32: CODE, FRAME + 56: CODE + 230, FRAME + 64: 1 << 32,
     CODE + 16: 99, CODE + 112: NAME, CODE + 128: NAME, CODE + 136: LINES},
    {INTERPRETER + 72: THREAD, THREAD + 136: 0x7000, THREAD + 56: CFRAME, CFRAME: FRAME,
     FRAME: CODE, FRAME + 8: OUTER, FRAME + 56: CODE + 230, OUTER + 64: 3 << 48,
     CODE + 16: 99, CODE + 112: NAME, CODE + 128: NAME, CODE + 136: LINES},
]


def seeds():
    for words in *VERSIONS, {**VERSIONS[-1], **NAMED}:
        memory = bytearray(0x1000)
        for address, word in {**COMMON, **words}.items():
            struct.pack_into("<Q", memory, address - BASE, word)
        yield bytes(memory)
    yield (struct.pack("<QQ", 0, 1) + struct.pack("<HHIQ8s", 3, 0x2008, 9, NAME, b"n\0a\0m\0e\0")
           + struct.pack("<HHIQ8s", 5, 0x1002, 900, LINES, b"\x87")
           + struct.pack("<HHHHiiQ", 1, 16, 16, 40, 20, 1, CFRAME << 16 | 2))
    yield build_workload("python/landmarks.c", "-shared", "-nostdlib", "-s",
                         "-DHEX_VERSION=0x030c00f0", "-Wl,-z,noseparate-code")
