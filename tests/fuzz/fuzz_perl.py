import struct

from harness.fuzz import small_library

BASE = 0x10000
(INTERPRETER, INFO, OUTER_INFO, CONTEXT, CODE, CODE_BODY, GLOB, GLOB_BODY, STASH, STASH_BODY, KEY,
 COP) = (BASE + offset for offset in (0x20, 0x140, 0x180, 0x1c0, 0x2a0, 0x2c0, 0x340, 0x360, 0x3a0,
                                      0x3c0, 0x420, 0x440))
NONE = 0xffffffff
# An anonymous sub that C has called within a `require`, under a sort.
WORDS = {BASE: INFO, BASE + 16: INTERPRETER, BASE + 24: INTERPRETER + 208,
         BASE + 0x510: BASE + 8,
         INTERPRETER + 208: COP, INTERPRETER + 216: COP, INTERPRETER + 224: INFO,
         INFO: COP, INFO + 8: CONTEXT, INFO + 16: OUTER_INFO, INFO + 32: 1, INFO + 40: 3 << 32 | 1,
         OUTER_INFO + 32: NONE, OUTER_INFO + 40: 1 << 32 | NONE,
         CONTEXT: 11, CONTEXT + 16: COP, CONTEXT + 48: COP, CONTEXT + 56: NONE, CONTEXT + 64: KEY,
         CONTEXT + 104: 9, CONTEXT + 120: COP, CONTEXT + 176: CODE,
         CODE: CODE_BODY, CODE + 8: 13 << 32, CODE_BODY + 40: COP, CODE_BODY + 56: GLOB,
         CODE_BODY + 64: KEY + 8, CODE_BODY + 88: 0x80 << 32, CODE_BODY + 96: 1,
         GLOB: GLOB_BODY, GLOB + 8: 9 << 32, GLOB_BODY + 32: KEY, GLOB_BODY + 40: STASH,
         STASH: STASH_BODY, STASH + 8: 0x200000c << 32, STASH + 16: STASH_BODY + 24,
         STASH_BODY + 32: KEY, KEY: 8 << 32, KEY + 8: int.from_bytes(b"__ANON__", "little"),
         COP + 32: 7 << 32 | 195, COP + 48: KEY + 8}
# Without threads a statement's file is a glob; and 5.32's interpreter has two more words.
CHANGES = [{}, {COP + 48: GLOB},
           {INTERPRETER + 224: COP, INTERPRETER + 232: COP, INTERPRETER + 240: INFO}]
NATIVE_FROM_ROOT = bytes([8, 2, 0, 7, 8, 0, 4, 0])


def seeds():
    for change in CHANGES:
        memory = bytearray(0x520)
        for address, word in {**WORDS, **change}.items():
            struct.pack_into("<Q", memory, address - BASE, word)
        yield bytes(memory) + NATIVE_FROM_ROOT
    yield (struct.pack("<QII", 0, 0, 1) + struct.pack("<HHI8s", 0x100, 0, 5, b"BEGIN")
           + struct.pack("<4H2I", 1, 16, 16, 16, 0, 0)
           + b"".join(struct.pack("<4H2I", tag, 32, 16, 0, 7, 0) for tag in (2, 6, 4, 7, 5))
           + NATIVE_FROM_ROOT)
    yield small_library("perl/landmarks.c", "-s")
