"""DWARF that is split, shared, padded or moved gives what its plain form gives; and D's names."""

import re
import struct

import pytest

from harness import WORKLOADS, build_workload, run
from harness.elf_files import chains, code_of, d_names, put, split
from harness.peer_names import compare, our_chains, random_addresses

INLINED = WORKLOADS / "names/inlined.c"


def answers(kprof, path, addresses, *options):
    return our_chains(kprof("symbolize", "--elf", path, "--inlines", *options,
                            input=addresses).stdout)


def hot_chains(kprof, path, *options):
    return chains(kprof, path, code_of(path, "hot"), *options)


def build_units(folder, cc, *flags):
    """A library of three units. The C units' code is in one piece, so their ranges have a base."""
    folder.mkdir(exist_ok=True)
    common = "-O2", "-g", "-fPIC", "-c", f"-I{WORKLOADS}", "-D_GNU_SOURCE", *flags
    for name in "first", "last":
        run(cc, *common, f"-Dmain={name}", INLINED, "-o", f"{name}.o", cwd=folder)
    run(cc, *common, "-DUNIT=middle", WORKLOADS / "names/scattered.cc", cwd=folder)
    run(cc, "-shared", "first.o", "scattered.o", "last.o", "-o", "app", cwd=folder)
    return folder / "app"


@pytest.mark.parametrize("cc, flags, packer", [
    ("gcc", ["-gdwarf-4"], "dwp"), ("gcc", ["-gdwarf-5"], None),
    ("gcc", ["-gdwarf-5", "-gz", "-fdebug-types-section"], None),
    ("clang", ["-gdwarf-4", "-fsplit-dwarf-inlining"], "llvm-dwp"),
    ("clang", ["-gdwarf-5"], "llvm-dwp"),
], ids=["gcc 4", "gcc 5", "gcc 5 compressed", "clang 4", "clang 5"])
def test_split_dwarf_names_as_the_unsplit_build(kprof, tmp_path, cc, flags, packer):
    plain = build_units(tmp_path / "plain", cc, flags[0])
    program = build_units(tmp_path / "split", cc, "-gsplit-dwarf", *flags)
    assert not compare(plain, 4000)[1], "llvm-symbolizer confirms the expected values"
    addresses = random_addresses(plain, 4000)
    expected = answers(kprof, plain, addresses)
    assert max(map(len, expected.values())) > 3
    assert answers(kprof, program, addresses) == expected
    if packer:
        run(packer, "-e", "app", "-o", "app.dwp", cwd=program.parent)
        for path in program.parent.glob("*.dwo"):
            path.unlink()
        assert answers(kprof, program, addresses) == expected


def test_dwo_is_found_after_a_move_and_only_its_own_build_s_is_used(kprof, tmp_path):
    def build(*flags):
        (tmp_path / "build").mkdir()
        run("gcc", "-O2", "-g", "-gsplit-dwarf", f"-I{WORKLOADS}", "-D_GNU_SOURCE", *flags,
            INLINED, "-o", "app", cwd=tmp_path / "build")

    build()
    program = (tmp_path / "build").rename(tmp_path / "moved") / "app"
    build("-Dinner=other")
    found = kprof.record("-U", "--", program, 0.05)
    assert found.folded.count("hot", "outer_[i]", "inner_[i]")
    assert not found.stats["causes"]["no_split_dwarf"]

    dwo, = program.parent.glob("*.dwo")
    put(dwo, tmp_path / "debug" / dwo.name)
    dwo.unlink()
    lacking = kprof.record("-U", "--", program, 0.05)
    assert lacking.folded.self_share("main", "hot") > 0.5
    assert lacking.stats["causes"]["no_split_dwarf"] == 1 and ".dwo" in lacking.stderr
    assert "hot;outer;inner" in hot_chains(kprof, program, "--debug-dir", "debug")


def test_supplementary_file_of_dwz(kprof, tmp_path):
    plain = build_workload("names/scattered.cc", "-DUNIT=unit", "-shared", "-fPIC")
    addresses = random_addresses(plain, 2000)
    expected = answers(kprof, plain, addresses)
    program = split(plain, tmp_path / "app", tmp_path / ".debug/app.debug")
    put(tmp_path / ".debug/app.debug", tmp_path / ".debug/twin")
    run("dwz", "-5", "-m", "common", "app.debug", "twin", cwd=tmp_path / ".debug")
    run("objcopy", "--add-gnu-debuglink=.debug/app.debug", program, cwd=tmp_path)
    assert ".debug_sup" in run("readelf", "-S", tmp_path / ".debug/app.debug").stdout
    assert answers(kprof, program, addresses) == expected
    moved = (tmp_path / ".debug/common").rename(tmp_path / "elsewhere")
    assert max(map(len, answers(kprof, program, addresses).values())) == 1
    kprof("cache", "add", moved)
    assert answers(kprof, program, addresses) == expected


def test_line_table_with_padding_as_zig_writes_it(kprof, tmp_path):
    plain = build_workload("names/inlined.c", "-gdwarf-5")
    program = put(plain, tmp_path / "app")
    run("objcopy", "--dump-section", ".debug_line=lines", program, cwd=tmp_path)
    table = (tmp_path / "lines").read_bytes()
    header_end = 12 + struct.unpack_from("<I", table, 8)[0]
    unknown_opcode = b"\0\xac\x02" + bytes(300)
    body = (table[4:8] + struct.pack("<I", header_end - 12 + 50) + table[12:header_end] +
            bytes(50) + unknown_opcode + table[header_end:])
    (tmp_path / "lines").write_bytes(struct.pack("<I", len(body)) + body)
    run("objcopy", "--update-section", ".debug_line=lines", program, cwd=tmp_path)
    addresses = random_addresses(plain, 2000)
    assert not compare(plain, 2000)[1]
    assert answers(kprof, program, addresses) == answers(kprof, plain, addresses)


def test_discarded_function_lends_no_lines(kprof, tmp_path):
    (tmp_path / "a.c").write_text(
        "volatile int sink;\nvoid unused(void) {\n" + "sink++;\n" * 1000 +
        "}\nint main(void) { return sink; }\n")
    run("gcc", "-g", "-ffunction-sections", "-Wl,--gc-sections", "a.c", cwd=tmp_path)
    addresses = "".join(f"{address:x}\n" for address in code_of(tmp_path / "a.out", "main"))
    assert {frames[0].line for frames in answers(kprof, "a.out", addresses).values()} == {1004}


@pytest.mark.parametrize("base", [0x1000, 0x3000000000])
def test_debug_file_at_another_base(kprof, tmp_path, base):
    """A second link stands in for prelink."""
    same_id = "-Wl,--build-id=0x" + "5a" * 20
    moved = build_workload("names/inlined.c", same_id, f"-Wl,-Ttext-segment={base:#x}")
    split(build_workload("names/inlined.c", same_id), tmp_path / "unused", tmp_path / "d/app.debug")
    program = split(moved, tmp_path / "app")
    addresses = random_addresses(moved, 2000)
    assert answers(kprof, program, addresses, "--debug-dir", "d") == answers(kprof, moved,
                                                                             addresses)


def test_recording_is_named_from_a_debug_file_at_another_base_alone(kprof, tmp_path):
    flags = "-no-pie", "-Wl,--build-id=0x" + "5b" * 20
    split(build_workload("names/inlined.c", *flags), tmp_path / "unused", tmp_path / "d/app.debug")
    program = split(build_workload("names/inlined.c", *flags, "-Wl,-Ttext-segment=0x800000"),
                    tmp_path / "app")
    kprof.record("-U", "-o", "run.pb.zst", "--", program, 0.05)
    program.unlink()
    folded = kprof("report", "run.pb.zst", "--debug-dir", "d").folded
    assert folded.share("main", "hot", "outer_[i]", "inner_[i]") > 0.5


def without_brackets(name):
    while (shorter := re.sub(r"!?\([^()]*\)( (const|immutable|shared|inout))*", "", name)) != name:
        name = shorter
    return name


def test_d_names_agree_with_cxxfilt(kprof, tmp_path):
    names = ["_D3app6Engine4spinMFiZv", "_Dmain", "_D3app__T3sumTAyaVii3ZQnFQlZv.part.0",
             "_D3app4spinFi", *d_names()[::4]]
    (tmp_path / "d.s").write_text("".join(
        f".type {name},%function\n{name}: .long 0\n.size {name},4\n" for name in names))
    run("gcc", "-c", "d.s", cwd=tmp_path)
    ours = [frames[0].name for frames in answers(
        kprof, "d.o", "".join(f"{4 * i:x}\n" for i in range(len(names)))).values()]
    assert ours[:4] == ["app.Engine.spin", "D main", "app.sum!(immutable(char)[], 3).sum", names[3]]
    theirs = run("c++filt", "-s", "dlang", input="\n".join(names)).stdout.splitlines()
    # c++filt words constructors and the like in its own way, and quotes can hold brackets.
    pairs = [(our, their) for name, our, their in list(zip(names, ours, theirs))[4:]
             if their != name and not re.search(r"this|['\"]", their)]
    assert len(pairs) > 1000
    for our, their in pairs:
        assert without_brackets(our) == without_brackets(their)
