"""Symbols, DWARF and debug files, asked for through `kprof symbolize --elf`."""

import os
import re
import struct

import pytest

from harness import WORKLOADS, build_workload, run
from harness.elf_files import build_id, by_build_id, chains, code_of, code_symbols, put, split
from harness.peer_names import LIBC, compare

INLINED = "hot;outer;inner"


def inlined(*flags, **options):
    return build_workload("names/inlined.c", *flags, **options)


def hot_chains(kprof, path, program, *options, **run_options):
    """What kprof finds in `path` at the addresses that hot() has in `program`."""
    return chains(kprof, path, code_of(program, "hot"), *options, **run_options)


@pytest.mark.parametrize("cc, flags", [
    ("gcc", "-gdwarf-4"), ("gcc", "-gz"), ("gcc", "-gz=zlib-gnu"), ("gcc", "-flto"),
    ("gcc", "-m32 -gz"), ("gcc", "-Wl,--compress-debug-sections=zstd"),
    ("clang", "-gdwarf-4"), ("clang", "-gdwarf-5 -ffunction-sections -fuse-ld=lld"),
])
def test_inlined_calls_have_their_lines(kprof, cc, flags):
    program = inlined(*flags.split(), cc=cc)
    source = WORKLOADS / "names/inlined.c"
    lines = {match[1]: number for number, text in enumerate(source.read_text().splitlines(), 1)
             if (match := re.search(r"/\* in (\w+) \*/", text))}
    rows = "".join(rf"\w+\t{name}\S*\t.*\t{re.escape(str(source))}:{line}\n"
                   for name, line in lines.items())
    text = kprof("symbolize", "--elf", program, "--inlines",
                 *map(hex, code_of(program, "hot"))).stdout
    assert list(lines) == ["inner", "outer", "hot"] and re.search(rows, text), text


def test_units_of_gcc_and_clang_in_one_program(kprof):
    program = inlined(str(build_workload("names/plugin.c", "-c", "-DHOT=other")), cc="clang")
    assert INLINED in hot_chains(kprof, program, program)
    assert "plugin.c:" in kprof("symbolize", "--elf", program,
                                hex(code_of(program, "other").start)).stdout


def test_lines_of_a_discarded_function_are_not_given_to_real_code(kprof, tmp_path):
    turns = "    sink++;\n" * 1000
    (tmp_path / "a.c").write_text("int main(void) { for (volatile int i = 0; i < 99; i++); }\n"
                                  f"volatile int sink;\nvoid unused(void) {{\n{turns}}}\n")
    run("gcc", "-g", "-ffunction-sections", "-Wl,--gc-sections", "a.c", cwd=tmp_path)
    text = kprof("symbolize", "--elf", "a.out", *map(hex, code_of(tmp_path / "a.out", "main")))
    assert "main+" in text.stdout and set(re.findall(r"a\.c:(\d+)", text.stdout)) <= {"1"}


def test_go_is_named_from_its_debug_file_alone(kprof, tmp_path):
    program = build_workload("names/gopher.go", name="whole")
    run("objcopy", "--only-keep-debug", program, tmp_path / "debug")
    assert "main.hot;main.mix" in chains(kprof, "debug", code_of(program, "main.hot"))


@pytest.mark.parametrize("path, count", [
    (lambda: LIBC, 2000), (lambda: build_workload("names/shapes.cc"), 1000),
    (lambda: build_workload("names/grid.rs", "-g", "-O"), 1000),
], ids=["libc", "c++", "rust"])
def test_names_agree_with_llvm_symbolizer(path, count):
    kinds, examples = compare(path(), count)
    assert not kinds["unexplained"], examples
    assert kinds["same"] > count * 0.6


@pytest.mark.parametrize("place, options", [
    ("{by_id}", ["--debug-dir", "dir"]),
    ("dir/{id}/debuginfo", ["--debug-dir", "dir"]),
    ("dir/linked", ["--debug-dir", "dir"]),
    ("dir/usr/lib/debug/.build-id/{id:.2}/{rest}.debug", ["--symfs", "dir"]),
    ("dir/usr/lib/debug/{here}/bin/linked", ["--symfs", "dir"]),
    ("bin/linked", []),
    ("bin/.debug/linked", []),
    ("home/.debug/.build-id/{id:.2}/{rest}/debug", []),
])
def test_debug_file_is_found_but_never_another_builds(kprof, tmp_path, place, options):
    program, digits = inlined(), build_id(inlined())
    stripped = split(program, tmp_path / "bin/program", tmp_path / "linked")
    run("objcopy", "--add-gnu-debuglink=linked", stripped, cwd=tmp_path)
    debug = tmp_path / place.format(by_id=by_build_id(program, "dir"), id=digits, rest=digits[2:],
                                    here=tmp_path)
    put(tmp_path / "linked", debug)
    assert INLINED in hot_chains(kprof, stripped, program, *options)
    put(inlined("-gdwarf-4"), debug)
    assert hot_chains(kprof, stripped, program, *options) == {"??"}


def test_debuglink_without_a_build_id_is_checked_by_crc(kprof, tmp_path):
    program, debug = inlined("-Wl,--build-id=none"), tmp_path / "linked"
    stripped = split(program, tmp_path / "program", debug)
    run("objcopy", f"--add-gnu-debuglink={debug}", stripped)
    assert INLINED in hot_chains(kprof, stripped, program)
    debug.write_bytes(debug.read_bytes() + b"\0")
    assert hot_chains(kprof, stripped, program) == {"??"}
    debug.unlink()
    os.mkfifo(debug)
    assert hot_chains(kprof, stripped, program) == {"??"}


def test_mini_debug_info_names_a_stripped_program(kprof, tmp_path):
    stripped = split(inlined(), tmp_path / "program", tmp_path / "mini")
    run("strip", "--strip-debug", tmp_path / "mini")
    run("xz", tmp_path / "mini")
    run("objcopy", "--add-section", f".gnu_debugdata={tmp_path}/mini.xz", stripped)
    assert hot_chains(kprof, stripped, inlined()) == {"hot"}


@pytest.mark.parametrize("style", ["gnu", "sysv"])
def test_exports_are_found_without_section_headers(kprof, tmp_path, style):
    library = build_workload("names/plugin.c", "-shared", "-fPIC", "-DHOT=hot",
                             f"-Wl,--hash-style={style}")
    run("llvm-objcopy", "--strip-sections", library, tmp_path / "bare")
    assert chains(kprof, "bare", code_of(library, "work")) == {"work"}
    assert hot_chains(kprof, "bare", library) == {"??"}


def test_dwarf_shared_through_dwz(kprof, tmp_path):
    copies = [put(inlined(), tmp_path / name) for name in ("one", "two")]
    run("dwz", "-m", "common", "-r", "one", "two", cwd=tmp_path)
    assert INLINED in hot_chains(kprof, copies[0], inlined())
    put(tmp_path / "common", by_build_id(tmp_path / "common", tmp_path / "dir"))
    (tmp_path / "common").unlink()
    os.mkfifo(tmp_path / "common")
    assert hot_chains(kprof, copies[0], inlined()) == {"hot"}
    assert INLINED in hot_chains(kprof, copies[0], inlined(), "--debug-dir", "dir")


def enlarge_section(path, name):
    """Repeats a section until it is too large to be unpacked whole. Offsets mean the first copy."""
    contents, padding = path.with_name("contents"), path.with_name("padding")
    run("objcopy", f"--dump-section={name}={contents}", path)
    once = contents.read_bytes()
    contents.write_bytes(once * (9 * 2**20 // len(once) + 1))
    padding.write_bytes(bytes(200_000))  # or the file would unpack to too many times its size
    run("objcopy", f"--update-section={name}={contents}", f"--add-section=.padding={padding}", path)


@pytest.mark.parametrize("build", ["gcc -gdwarf-4", "gcc -flto", "clang", "gcc, then dwz"])
def test_large_compressed_dwarf_is_found_wherever_it_lies(kprof, tmp_path, build):
    """Fillers put the unit and what it refers to far apart."""
    for filler in "ab":
        names = ",".join(f"{filler}_filler_{number}" for number in range(50_000))
        (tmp_path / f"{filler}.c").write_text(f"enum {{{names}}} {filler};\n")
    run(*build.split(",")[0].split(), "-g", "-O2", f"-I{WORKLOADS}", "a.c",
        WORKLOADS / "names/inlined.c", "b.c", "-o", "program", cwd=tmp_path)
    files = ["program"]
    if "dwz" in build:
        put(tmp_path / "program", tmp_path / "twin")
        run("dwz", "-m", "common", "-r", "program", "twin", cwd=tmp_path)
        files.append("common")
    ask = ("symbolize", "--elf", "program", "--inlines",
           *map(hex, code_of(tmp_path / "program", "hot")))
    plain = kprof(*ask).stdout
    for name in files:
        enlarge_section(tmp_path / name, ".debug_info")
        run("eu-elfcompress", "-q", "-t", "zlib", name, cwd=tmp_path)
    assert kprof(*ask).stdout == plain
    assert re.search(r"\tinner_\[i\]\t.*/names/inlined\.c:", plain)


@pytest.mark.parametrize("name, is_large", [
    (".debug_info", True), (".debug_info", False), (".debug_line", True), (".debug_str", False)])
def test_section_whose_checksum_fails_gives_no_line(kprof, tmp_path, name, is_large):
    path = put(inlined(), tmp_path / "program")
    if is_large:
        enlarge_section(path, name)
    run("eu-elfcompress", "-q", "-f", "-t", "zlib", path)
    ask = ("symbolize", "--elf", path, "--inlines", *map(hex, code_of(path, "hot")))
    assert "inlined.c:" in kprof(*ask).stdout
    offset, size = re.search(rf"{name} +\w+ +\w+ (\w+) (\w+)",
                             run("readelf", "-SW", path).stdout).groups()
    data = bytearray(path.read_bytes())
    data[int(offset, 16) + int(size, 16) - 1] ^= 1  # the checksum ends the section
    path.write_bytes(data)
    text = kprof(*ask).stdout
    assert "hot+" in text and "inlined.c" not in text and "inner" not in text


@pytest.mark.parametrize("flag, skipped, damage", [
    ("-gdwarf-4", 0, b"\xff" * 64), ("-gz", 40, bytes(64)), ("-gz", 8, struct.pack("Q", 1 << 40)),
], ids=["nonsense", "bad stream", "bomb"])
def test_damaged_dwarf_leaves_the_symbol_tables_names(kprof, tmp_path, flag, skipped, damage):
    path = put(inlined(flag), tmp_path / "program")
    offset = re.search(r"\.debug_info +\w+ +\w+ (\w+)", run("readelf", "-SW", path).stdout)[1]
    with open(path, "r+b") as file:
        file.seek(int(offset, 16) + skipped)
        file.write(damage)
    result = kprof.record("-U", "--", path, 0.05)
    assert result.folded.self_share("main", "hot") > 0.5
    assert result.stats["causes"]["bad_dwarf"] == 1


def stubs_by_objdump(path):
    listing = run("objdump", "-d", path).stdout
    return {name: int(start, 16) for start, name in re.findall(r"(\w+) <(\w+@plt)>:", listing)}


@pytest.mark.parametrize("flags", ["-fuse-ld=lld", "-fuse-ld=gold", "-Wl,-z,ibtplt", "-m32",
                                   "-m32 -fno-pie -no-pie"])
def test_stubs_have_the_names_that_objdump_gives(kprof, flags):
    program = inlined(*flags.split())
    stubs = stubs_by_objdump(program)
    assert "puts@plt" in stubs
    text = kprof("symbolize", "--elf", program, *(hex(start + 5) for start in stubs.values()))
    assert [row.split("\t")[1] for row in text.stdout.splitlines()] == [f"{n}+0x5" for n in stubs]


def test_stub_of_an_ifunc_has_its_name(kprof):
    program = build_workload("hot.c", "-static", name="static")
    plt = re.search(r" \.plt +\w+ +(\w+) \w+ (\w+)", run("readelf", "-SW", program).stdout)
    start, size = int(plt[1], 16), int(plt[2], 16)
    assert {"memset@plt", "strlen@plt"} <= chains(kprof, program, range(start, start + size, 8))


@pytest.mark.parametrize("flags", [[], ["-z", "force-bti", "-z", "pac-plt"]], ids=["plain", "bti"])
def test_arm64_markers_aliases_and_stubs(kprof, tmp_path, flags):
    run("clang", "--target=aarch64-linux-gnu", "-c", WORKLOADS / "names/marks.S", cwd=tmp_path)
    run("ld.lld", "-shared", *flags, "marks.o", "-o", "marks.so", cwd=tmp_path)
    library = tmp_path / "marks.so"
    assert "$d" in run("readelf", "-s", library).stdout
    assert chains(kprof, library, code_of(library, "compute")) == {"compute"}
    calls = re.findall(r"\bbl\s+0x(\w+)", run("llvm-objdump", "-d", library).stdout)
    for target, name in zip(calls, ["first_import@plt", "second_import@plt"], strict=True):
        assert chains(kprof, library, range(int(target, 16), int(target, 16) + 16, 4)) == {name}


def test_libc_functions_go_by_their_public_names(kprof):
    public = {"write", "malloc", "free", "clock_gettime", "__libc_start_main"}
    starts = {start for start, _, name in code_symbols(by_build_id(LIBC)) if name in public}
    assert {chain.split(";")[0] for chain in chains(kprof, LIBC, starts)} == public
