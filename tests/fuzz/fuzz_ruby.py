import struct

from harness import build_workload

BASE = 0x10000
(VECTOR, BLOCK, CONTEXT, FRAMES, C_ENV, ENV, METHOD, DEFINITION, SEQUENCE, BODY, STRING, CLASS,
 SINGLETON, IDS, INDEX, TABLE, ENTRIES, THREAD) = (BASE + offset for offset in (
     0x30, 0x48, 0x50, 0xa0, 0x170, 0x190, 0x1a0, 0x1c8, 0x1f0, 0x220, 0x2e0, 0x320, 0x3c0, 0x460,
     0x4a0, 0x520, 0x560, 0x4a0))
LABEL = b"block in a_long_method"


def image(frame_bytes, lines, count):
    """A C method and two frames of one block, in a method of a singleton class."""
    words = {
        BASE + 8: VECTOR, BASE + 0x10: 1, BASE + 0x20: IDS, BASE + 0x28: 77, VECTOR + 16: BLOCK,
        BLOCK: CONTEXT, CONTEXT: FRAMES, CONTEXT + 8: 3 * frame_bytes // 8, CONTEXT + 16: FRAMES,
        CONTEXT + 24: 0x310, CONTEXT + 48: THREAD, THREAD + 256: STRING, FRAMES + 32: C_ENV,
        C_ENV - 16: METHOD, C_ENV: 0x55550083, ENV - 8: C_ENV + 1, ENV: 0x22220021,
        METHOD: 0x601a, METHOD + 16: DEFINITION, METHOD + 32: SINGLETON, DEFINITION + 8: 3,
        DEFINITION + 32: 1, SEQUENCE: 0x701a, SEQUENCE + 16: BODY, BODY: 99 << 32 | 2,
        BODY + 64: STRING, BODY + 80: STRING, BODY + lines: INDEX, BODY + lines + 16: count,
        BODY + lines + 24: INDEX, INDEX: 1 << 7 | 1, INDEX + 48: 1, STRING: 0x2005,
        STRING + 16: len(LABEL), STRING + 24: STRING + 40, CLASS: 2, CLASS + 24: TABLE,
        CLASS + 152: STRING, SINGLETON: 0x3002, SINGLETON + 24: TABLE, SINGLETON + 128: CLASS,
        SINGLETON + 136: CLASS, IDS: 0x2007, IDS + 16: IDS, IDS + 32: STRING, TABLE + 8: TABLE,
        TABLE + 40: 2, TABLE + 48: ENTRIES, ENTRIES + 8: 77, ENTRIES + 16: STRING,
        ENTRIES + 32: 0xc11, ENTRIES + 40: CLASS}
    for frame, pc in (FRAMES + frame_bytes, 16), (FRAMES + 2 * frame_bytes, 8 * 70):
        words |= {frame: pc, frame + 16: SEQUENCE, frame + 32: ENV}
    memory = bytearray(0x600)
    for address, word in words.items():
        struct.pack_into("<Q", memory, address - BASE, word)
    struct.pack_into("24s", memory, STRING + 40 - BASE, LABEL)
    return bytes(memory)


def items():
    """A side stack: its header, a context, a text and frames."""
    frames = [(24 + 16, 24 + 16 | 1, 0), (24 + 16 | 2, 2, 24 + 16), (24 + 16 | 1, 2, 24 + 16)]
    return (struct.pack("<QII IIQQ HHI24s", 0, 0, 1, 1, 1, 0, 0, 0x100, 0, len(LABEL), LABEL) +
            b"".join(struct.pack("<4HQ", 2, *frame, 3) for frame in frames))


def seeds():
    yield image(64, 120, 1)
    yield image(56, 112, 5)
    yield items()
    yield build_workload("ruby/landmarks.c", "-shared", "-fPIC", "-nostdlib")
