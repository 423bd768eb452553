import struct

from harness import build_workload

BASE = 0x10000
INTERPRETER, THREAD, FRAME, CODE, NAME, LINES, CFRAME, OUTER = (
    BASE + offset for offset in (0x20, 0x80, 0x140, 0x1c0, 0x2a0, 0x300, 0x700, 0x740))
COMMON = {BASE: INTERPRETER, NAME + 16: 8, NAME + 32: 0x64, NAME + 48: 0x61626364,
          LINES + 16: 900, LINES + 32: 0x01_02_00_d8_02_e8_00_87}
VERSIONS = [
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
    for words in VERSIONS:
        memory = bytearray(0x800)
        for address, word in {**COMMON, **words}.items():
            struct.pack_into("<Q", memory, address - BASE, word)
        yield bytes(memory)
    yield (struct.pack("<QQ", 0, 1) + struct.pack("<HHIQ8s", 3, 0x2008, 9, NAME, b"n\0a\0m\0e\0")
           + struct.pack("<HHIQ8s", 5, 0x1002, 900, LINES, b"\x87")
           + struct.pack("<HHHHiiQ", 1, 16, 16, 40, 20, 1, CFRAME << 16 | 2))
    yield build_workload("python/landmarks.c", "-shared", "-nostdlib", "-s",
                         "-Wl,-z,noseparate-code")
