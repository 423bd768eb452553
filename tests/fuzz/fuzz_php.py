import struct

from harness import build_workload

BASE = 0x10000
TABLE, LEAF, DELEGATING, BOTTOM, ROOT, USER, BUILT_IN, FIBER, CLASS, NAME, OP, OUTER, INNER = (
    BASE + offset for offset in
    (0x10, 0x40, 0x80, 0xc0, 0x100, 0x140, 0x200, 0x280, 0x300, 0x320, 0x360, 0x400, 0x500))
ENTRY = 1 << 17
PLACEHOLDER = OUTER + 184
# PHP 8.5: a frameless call in a generator that another has delegated to, in a fiber.
WORDS = {
    BASE: LEAF, BASE + 8: TABLE, TABLE: BUILT_IN,
    # With threads: a variable's offset from the thread pointer, its block, and the place in that.
    BASE + 0x18: 2**64 - 8, BASE + 0x20: BASE - 0x300, BASE + 0x30: BASE + 0x38, BASE + 0x38: 0x100,
    LEAF: OP, LEAF + 24: USER, LEAF + 40: ENTRY, LEAF + 48: PLACEHOLDER,
    PLACEHOLDER + 32: OUTER, PLACEHOLDER + 48: BOTTOM, OUTER + 56: DELEGATING, OUTER + 152: INNER,
    INNER + 56: LEAF, DELEGATING + 24: USER, BOTTOM + 24: FIBER, BOTTOM + 48: ROOT,
    ROOT + 24: BUILT_IN, ROOT + 40: ENTRY, FIBER: 1, BUILT_IN: 1, BUILT_IN + 8: NAME,
    USER: 2, USER + 8: NAME, USER + 16: CLASS, USER + 96: 1, USER + 104: OP, USER + 168: NAME,
    CLASS + 8: NAME, NAME: 1 << 40, NAME + 16: 8, NAME + 24: int.from_bytes(b"{closure", "little"),
    OP + 24: 204 << 32 | 7,
}


def seeds():
    memory = bytearray(0x602)
    for address, word in WORDS.items():
        struct.pack_into("<Q", memory, address - BASE, word)
    yield bytes(memory)
    yield bytes(memory[:-1])
    # Items for a string, a class and a function that BPF could not read.
    items = struct.pack("<2Q2Q4H2IQ", 0, 1 << 32, NAME << 16 | 4, CLASS << 16 | 5, 1, 16, 24, 16, 1,
                        1, USER << 16 | 6)
    yield items + struct.pack("<Q", 2) * ((0x140 - len(items)) // 8) + bytes(memory[0x140:])
    yield build_workload("php/landmarks.c", "-shared", "-nostdlib", "-s", "-Wl,-z,noseparate-code")
