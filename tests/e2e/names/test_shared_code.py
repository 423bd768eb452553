"""Code that was folded has one name that says so. Aliases of one function are no such case."""

import pytest

from harness import WORKLOADS, run
from harness.elf_files import chains, code_of, code_symbols

SOURCE = WORKLOADS / "names/folded.c"
LLD, GOLD = ["-fuse-ld=lld", "-Wl,--icf=all"], ["-fuse-ld=gold", "-Wl,--icf=all"]


def build(folder, cc, *flags):
    flags = "-O2", "-ffunction-sections", *flags
    run(cc, *flags, "-w", "-DSECOND", "-c", SOURCE, "-o", "second.o", cwd=folder)
    run(cc, *flags, "-w", SOURCE, "second.o", "-o", "app", cwd=folder)
    return folder / "app"


def names_of(kprof, program, function):
    symbol = next(name for _, _, name in code_symbols(program)
                  if name == function or name.endswith(f"{len(function)}{function}m"))
    return chains(kprof, program, code_of(program, symbol))


@pytest.mark.parametrize("cc, flags", [
    ("clang", ["-g", *LLD]), ("clang", LLD), ("gcc", ["-g", *GOLD]), ("g++", ["-g", *LLD]),
    ("gcc", ["-g", "-gsplit-dwarf", *LLD]),
], ids=["lld", "no DWARF", "gold", "C++", "split DWARF"])
def test_folded_functions_have_one_marked_name(kprof, tmp_path, cc, flags):
    program = build(tmp_path, cc, *flags)
    # gold leaves the pair apart that two units make.
    for prefix in ["", "own_"] + ["far_"] * (GOLD[0] not in flags):
        assert names_of(kprof, program, f"{prefix}video") == {
            f"{prefix}audio [shared with {prefix}video]"}
    if "-g" in flags and "-gsplit-dwarf" not in flags:
        assert names_of(kprof, program, "lone") == {"lone", "lone;mix_video"}


def test_gcc_folds_static_functions_by_itself(kprof, tmp_path):
    program = build(tmp_path, "gcc", "-g")
    assert names_of(kprof, program, "own_video") == {"own_audio [shared with own_video]"}
    assert names_of(kprof, program, "lone") == {"lone", "lone;mix_video"}
    assert names_of(kprof, program, "far_video") == {"far_video", "far_video;mix_video"}


def test_profile_has_the_same_name_without_inlined_calls(kprof, tmp_path):
    program = build(tmp_path, "clang", "-g", *LLD)
    for options in [], ["--no-inline"]:
        folded = kprof.record("-U", *options, "--", program).folded
        assert folded.self_share("main", "audio [shared with video]") > 0.05
        assert folded.count("lone") and not folded.count("audio") + folded.count("mix_audio")
