"""A made-up JVM, whose one thread runs a stub, a compiled method and an interpreted one."""

import struct

BASE = 0x10000
SEGMENT_BITS = 8

# Each member is a word, except those of a Symbol and of a PcDesc.
COMMON = {
    "CodeBlob": "_name _size _header_size _code_offset _frame_size _frame_complete_offset "
                "_data_offset _relocation_size",
    "nmethod": "- - - - - - - - _verified_entry_offset _deopt_handler_offset "
               "_deopt_mh_handler_offset _orig_pc_offset _compile_id _method _scopes_pcs_offset "
               "_scopes_data_offset _dependencies_offset _metadata_offset",
    "HeapBlock::Header": "_used",
    "Method": "_constMethod",
    "ConstMethod": "_constants _code_size _name_index _constMethod_size _flags",
    "ConstantPool": "_pool_holder _source_file_name_index",
    "Klass": "_name",
    "InstanceKlass": "- _constants _fields",
    "CodeHeap": "_memory - _segmap _log2_segment_size",
    "VirtualSpace": "_low_boundary _high_boundary",
    "StubQueue": "_stub_buffer _buffer_limit _queue_end",
    "GrowableArrayBase": "_len",
    "GrowableArray<int>": "- _data",
    "JavaThread": "_stack_base _stack_size _threadObj _next",
    "JVMFlag": "_name _addr",
}
SIZES = {"nmethod": 176, "HeapBlock": 8, "PcDesc": 8, "ConstMethod": 40, "ConstantPool": 16,
         "JVMFlag": 16}


class Memory(bytearray):
    def add(self, data):
        self.extend(bytes(-len(self) % 16))
        self.extend(data)
        return BASE + len(self) - len(data)

    def words(self, *words):
        return self.add(struct.pack(f"<{len(words)}Q", *words))

    def put(self, address, *words):
        struct.pack_into(f"<{len(words)}Q", self, address - BASE, *words)

    def text(self, text):
        data = text.encode() + b"\0"
        return BASE + self.find(data) if data in self else self.add(data)

    def symbol(self, data):
        return self.add(struct.pack("<IH", 0x12340001, len(data)) + data + bytes(2))


def numbers(release, *values):
    return bytes(value + (release >= 20) for value in values)


def add_class(memory, release):
    """It is both Thread and String. Gives it and its method."""
    names = [b"run", b"A.java", b"name", b"eetop", b"value", b"coder"]
    pool = memory.words(0, 2, 0, *map(memory.symbol, names))
    fields = [(3, 16), (4, 24), (5, 16), (6, 24)]
    if release < 21:
        table = b"".join(struct.pack("<6H", 0, name, 0, 0, at << 2, 0) for name, at in fields)
    else:
        table = numbers(release, 4, 0, *(n for name, at in fields for n in (name, 0, at, 0, 0)))
    array = memory.add(struct.pack("<I", len(table) // (2 if release < 21 else 1)) + table)
    klass = memory.words(memory.symbol(b"a/\xed\xa0\xb5\xed\xb2\xb3+0x12"), pool, array)
    memory.put(pool, klass)
    lines = b"\xff" + numbers(release, 0, 20) + b"\x11\0\0\0\0"
    return klass, memory.words(memory.add(struct.pack("<6Q", pool, 8, 1, 7, 1, 0) + lines))


def add_code(memory, release, method):
    """Segments 0 to 2 are the interpreter, a stub, and an nmethod. Gives their start."""
    start = memory.add(b"\xe8\0\0\0\0\x90\x90\x90" * (3 << SEGMENT_BITS - 3))
    scopes = memory.add(b"\xff" + numbers(release, 0, 1, 3, 1, 1, 1, 0))
    pcs = memory.add(struct.pack("<6i", -1, 0, 5, 4, 2 ** 31 - 1, 0))
    metadata, stub, nmethod = memory.words(method), start + 264, start + 520
    memory.put(stub - 8, 1, memory.text("StubRoutines"), 248, 64, 176, 0, 0)
    tables = [pcs - nmethod, scopes - nmethod, pcs + 24 - nmethod, metadata - nmethod, 0, 0, 0]
    if release == 25:
        pcs = memory.add(memory[pcs - BASE:][:24] + memory[scopes - BASE:][:8])
        tables = [0, 24, 0, 0, pcs, 32, metadata]
    memory.put(nmethod - 8, 1, 0, 248, 176, 200, 4, 1, 0, 0, 0, 240, 240, 0, 7, method, *tables)
    return start


def jvm(release, leaf):
    memory = Memory(128)
    klass, method = add_class(memory, release)
    code = add_code(memory, release, method)
    stack = memory.add(bytes(256))
    fp = stack + 144
    memory.put(stack + 8, code + 725, 0, 0, fp, code + 16)
    memory.put(fp - 24, method, 0, fp + 16, fp + 32, code + 500, 0, 0, 0, 1)
    string = memory.words(0, 0, memory.add(struct.pack("<16xQ", 4) + b"\x35\xd8\xb3\xdc"), 1)
    thread, peer = memory.words(0, 0, 0, 0), memory.words(0, 0, string, 0)
    memory.put(thread, stack + 256, 256, memory.words(peer) if release > 8 else peer, 0)
    memory.put(peer + 24, thread)
    heap = memory.words(code, code + 768, memory.words(0), SEGMENT_BITS)
    known = "SystemDictionary::_well_known_klasses[SystemDictionary::%s_klass_knum]"
    variables = {
        "Threads::_number_of_threads": 2, "Threads::_thread_list": thread,
        "Abstract_VM_Version::_vm_major_version": release,
        "AbstractInterpreter::_code": memory.words(code, 256, 256),
        "StubRoutines::_call_stub_return_address": code + 500,
        "JVMFlag::numFlags": 1,
        "JVMFlag::flags": memory.words(memory.text("UseZGC"), memory.words(0)),
        "CompressedOops::_base": 0, "CompressedOops::_shift": 0,
        known % "Thread": klass, known % "String": klass,
        **({"CodeCache::_heap": heap} if release == 8
           else {"CodeCache::_heaps": memory.words(1, memory.words(heap))}),
    }
    rows = [(owner, name, "address", 0, 8 * index) for owner, names in COMMON.items()
            for index, name in enumerate(names.split()) if name != "-"]
    rows += [("Symbol", "_refcount", "u2", 0, 0), ("Symbol", "_length", "u2", 0, 4),
             ("Symbol", "_body", "u2", 0, 6), ("PcDesc", "_pc_offset", "int", 0, 0),
             ("PcDesc", "_scope_decode_offset", "int", 0, 4)]
    if release == 25:
        rows += [("nmethod", "_immutable_data", "address", 0, 144),
                 ("nmethod", "_immutable_data_size", "int", 0, 152),
                 ("CodeBlob", "_mutable_data", "address", 0, 160)]
    rows += [(*name.split("::", 1), "address", 1, memory.words(value))
             for name, value in variables.items()]
    members = [word for owner, name, kind, is_static, at in rows for word in (
        memory.text(owner), memory.text(name),
        memory.text("int" if name.endswith("_offset") else kind), is_static, at)]
    types = [word for name, size in SIZES.items() for word in (memory.text(name), size)]
    registers = {"stub": (code + 450, stack + 8), "nmethod": (code + 730, stack + 16),
                 "interpreter": (code + 16, stack + 48)}[leaf]
    memory.put(BASE, memory.words(*members, 0), 40, 0, 8, 16, 24, 32, 32,
               memory.words(*types, 0), 16, 0, 8, *registers, fp, stack + 16)
    return bytes(memory)


def seeds():
    for release in 8, 17, 25:
        for leaf in "stub", "nmethod", "interpreter":
            yield jvm(release, leaf)
