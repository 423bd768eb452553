from harness.elf_files import build_id
from harness.fuzz import small_library


def seeds():
    program = small_library("names/inlined.c", "-s", "-Wl,--build-id")
    for item in "executable", "debuginfo":
        yield f"{build_id(program)}\0{item}\0".encode() + program.read_bytes()
    yield "abcd\0" "kcore\0" "kpcod1>\0some code"
    yield "abcd\0" "0+2a0@401000,3000+10@9000\0/usr/bin/name"
