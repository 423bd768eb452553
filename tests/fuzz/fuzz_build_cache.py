from harness import build_workload
from harness.elf_files import build_id


def seeds():
    program = build_workload("hot.c", "-s", "-Wl,-z,noseparate-code")
    for item in "executable", "debuginfo":
        yield f"{build_id(program)}\0{item}\0".encode() + program.read_bytes()
    yield "abcd\0" "0+2a0@401000,3000+10@9000\0/usr/bin/name"
