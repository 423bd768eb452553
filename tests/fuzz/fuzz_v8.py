"""Small heaps with the layout of V8 13.6, and the numbers of fuzz_v8.c."""

import re
import struct
import tempfile
from pathlib import Path

from harness import ROOT, run

BASE, BLOCK, NAMES = 0x100000, 0x800, 0x8000
ODDBALL, SHARED, SCOPE, SCRIPT, CODE, BYTECODE, _, _, BYTES, STREAM = range(131, 141)
ONE_BYTE, CONS, SLICED, THIN, ARRAY = 8, 9, 11, 13, 150
REGEXP, BASELINE, MAGLEV, TURBOFAN = 3, 10, 11, 12
INTERRUPTED, JAVASCRIPT = 1, 4
SOURCE = b"class A { f() { return `${/[/]/}` }\r\n}\nx = class extends A { g() {} } // '\n"
# push %rbp; mov %rsp,%rbp; call; jne to the exit; leave; ret; the exit
INSTRUCTIONS = bytes.fromhex("554889e5 e800000000 7502 c9c3 41ff55d8").ljust(24, b"\x90")


def smi(number):
    return (number << 32) % 2 ** 64


class Heap:
    def __init__(self):
        self.memory = bytearray(64)
        self.maps = {}

    def add(self, kind, *words, data=b""):
        if kind not in self.maps:
            self.maps[kind] = BASE + len(self.memory) + 1
            self.memory += struct.pack("<12xI", kind)
        address = BASE + len(self.memory) + 1
        self.memory += struct.pack(f"<{len(words) + 1}Q", self.maps[kind], *words) + data
        self.memory += bytes(-len(self.memory) % 8)
        return address

    def bytes(self, data, kind=BYTES):
        return self.add(kind, smi(len(data)), data=data)

    def array(self, *words):
        return self.add(ARRAY, smi(len(words)), *words)


def heap_with_code(kind, flags):
    heap = Heap()
    nothing, source = heap.add(ODDBALL), heap.bytes(SOURCE, ONE_BYTE)
    part = heap.add(SLICED, smi(1), source, smi(10))
    name = heap.add(THIN, smi(2), heap.add(CONS, smi(2), part, heap.bytes(b"n", ONE_BYTE)))
    script = heap.add(SCRIPT, source, name, *[0] * 11, nothing)
    scope = heap.add(SCOPE, 1 << 12, 0, 0, smi(11), 0, name, 0)
    bytecode = heap.add(BYTECODE, smi(3), 0, heap.bytes(b"\0\x30\2\4"), 0, 0, 0, 0, data=b"\5\6\0")
    shared = heap.add(SHARED, bytecode, 0, scope, 0, script)
    function = heap.add(ARRAY, 0, 0, 0, shared)
    # Two frames, and then a translation that repeats them.
    translations = heap.bytes(bytes([14, 0, 4, 4, 1, 0, 0, 0, 0, 1, 2, 0, 0, 0, 14, 14, 4, 4, 47]))
    data = heap.array(translations, 0, 0, heap.array(shared), 0, 0, 0, heap.add(ARRAY, shared),
                      heap.bytes(struct.pack("<QQ", 40, 0)), 0, 0, 0,
                      0, 0, smi(13), 0, smi(14), smi(17))
    table = heap.bytes({BASELINE: b"\4\5\4", TURBOFAN: b"\2\x90\x80\x80\x80\x10"}.get(kind, b""))
    code = heap.add(CODE, bytecode if kind == BASELINE else data, table, 0, 0, 0, kind << 32,
                    len(INSTRUCTIONS))
    regexp = heap.add(ARRAY, code, name, *[0] * 6)
    heap.add(STREAM)
    heap.memory += bytes(-(len(heap.memory) + 32) % 64)
    safepoints = struct.pack("<4I4B", 0, 1, 1 | 1 << 4 | 1 << 7, 0, 9, 2, 18, 0)
    start = heap.add(STREAM, code, 0, 0, data=INSTRUCTIONS + safepoints) + 31
    assert len(heap.memory) <= BLOCK
    heap.memory = heap.memory.ljust(BLOCK, b"\0") + INSTRUCTIONS.ljust(64, b"\xcc") * 3
    for address in start + 8, BASE + BLOCK, BASE + BLOCK + 72, BASE + BLOCK + 136:
        struct.pack_into("<QIIQH", heap.memory, 0, regexp if kind == REGEXP else function,
                         bytecode, 64, start + 9 | flags << 56, address - BASE)
        yield bytes(heap.memory)


def builtins():
    memory = bytearray(b"\xcc" * 0x1000).ljust(0x10000, b"\0")
    memory[0x1000:0x1008] = b"Handler\0"
    for i in range(1000):
        struct.pack_into("<3I", memory, 0x1018 + 12 * i, 64 * i, 60, 0)
        struct.pack_into("<QI", memory, NAMES + 24 * i, BASE + 0x1000, i // 500)
    struct.pack_into("<QQ", memory, 0xfff0, BASE + 0x1000, BASE)
    return bytes(memory)


def library():
    """It has the symbols and the tables that the reader looks for."""
    names = re.findall(r'"(v8dbg_\w+|_ZN\w+)"', (ROOT / "user/runtime/v8/build.c").read_text())
    values = {"major": 13, "minor": 6, "instance_type": 12}
    lines = [f"int {name} = {next((n for word, n in values.items() if word in name), 32)};"
             for name in names]
    lines += ['const char *const names[] = { "DeoptimizationEntry_Eager" };',
              "const char lengths[] = { 1,1,1,1,1,2,3,4,5,5,6, 1,1,1,1,1,3,5,7,9,7,9,"
              "1,1,1,1,1,5,9,13,17,11,15 };", "long unset; void function(void) {}"]
    with tempfile.TemporaryDirectory() as folder:
        run("gcc", "-xc", "-", "-shared", "-nostdlib", "-s", "-Wl,-z,noseparate-code", "-o",
            f"{folder}/v8.so", input="\n".join(lines))
        return Path(folder, "v8.so").read_bytes()


def seeds():
    for kind in REGEXP, BASELINE, MAGLEV, TURBOFAN:
        for flags in 0, INTERRUPTED:
            for memory in heap_with_code(kind, flags | (kind != REGEXP) * JAVASCRIPT):
                yield b"\0" + memory
    yield b"\0" + builtins()
    yield b"\1" + library()
    yield b"\2" + SOURCE
