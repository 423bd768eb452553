"""kprof symbolize, libkprof behind it, and the running kernel's names."""

import random
import re
import struct
import subprocess
from collections import defaultdict
from pathlib import Path

import pytest

from harness import BUILD, KPROF, ROOT, WORKLOADS, build_workload, run


def rows(result):
    return [line.split("\t") for line in result.stdout.splitlines()]


@pytest.fixture(scope="module")
def kallsyms():
    """The core's functions: each name with its addresses."""
    found = defaultdict(list)
    for line in Path("/proc/kallsyms").read_text().splitlines():
        address, kind, name, *module = line.split()
        if kind in "tTwW" and not module and not name.startswith(("__pfx_", "__cfi_", "$")):
            found[name].append(int(address, 16))
    return found


@pytest.fixture(scope="module")
def kernel_id():
    notes = Path("/sys/kernel/notes").read_bytes()
    return notes.partition(struct.pack("<III", 4, 20, 3) + b"GNU\0")[2][:20].hex()


def vmlinux(kallsyms, build_id):
    """A kernel image with vfs_read where the running kernel has it, but linked elsewhere."""
    return build_workload(
        "kernel/image.c", "-DFUNCTION=vfs_read", "-nostdlib", "-static", "-fno-toplevel-reorder",
        f"-DOFFSET={kallsyms['vfs_read'][0] - kallsyms['_stext'][0]}", "-falign-functions=1",
        f"-Wl,--build-id=0x{build_id},-e,_stext", name="vmlinux")


def line_of(source, text):
    lines = (WORKLOADS / source).read_text().splitlines()
    return f"{WORKLOADS / source}:{[text in line for line in lines].index(True) + 1}"


def test_kernel_names_agree_with_kallsyms_and_a_warm_start_does_not_read_it(kprof, kallsyms):
    chosen = random.Random(1).sample([a for n, each in kallsyms.items() if n[0] != "_"
                                      for a in each], 2000)
    asked = "".join(f"{address:x}\n" for address in chosen)
    cold = kprof("symbolize", "--kernel", input=asked)
    warm = kprof("symbolize", "--kernel", input=asked, prefix=["strace", "-e", "trace=%file"])
    assert warm.stdout == cold.stdout and "kallsyms" not in warm.stderr and "boot_id" in warm.stderr
    assert len(rows(cold)) == len(chosen)
    for address, (echo, name, module, *_) in zip(chosen, rows(cold)):
        assert (echo, module) == (f"{address:x}", "kernel")
        assert address in kallsyms[name.removesuffix("+0x0")]
    found = rows(kprof("symbolize", "--kernel", "--name", "vfs_read"))
    assert [row[:2] for row in found] == [[hex(kallsyms["vfs_read"][0]), "vfs_read+0x0"]]


def test_vmlinux_adds_inlined_calls_and_lines_despite_kaslr(kprof, kallsyms, kernel_id):
    image, address = vmlinux(kallsyms, kernel_id), hex(kallsyms["vfs_read"][0] + 32)
    expected = [[address, "inlined_helper_[i]", "kernel", line_of("kernel/image.c", "the helper")],
                [address, "vfs_read+0x20", "kernel", line_of("kernel/image.c", "the function")]]
    ask = ["symbolize", "--kernel", address]
    assert rows(kprof(*ask, "--inlines", "--vmlinux", image)) == expected
    assert rows(kprof(*ask, "--vmlinux", image)) == expected[1:]
    by_id = kprof.folder / f"debug/.build-id/{kernel_id[:2]}/{kernel_id[2:]}.debug"
    by_id.parent.mkdir(parents=True)
    by_id.write_bytes(image.read_bytes())
    assert rows(kprof(*ask, "--inlines", "--debug-dir", "debug")) == expected


def test_annotate_takes_lines_and_code_from_a_vmlinux_of_that_build(kprof, kallsyms, kernel_id):
    kprof("-o", "dd.pb.zst", "--", "dd", "if=/dev/zero", "of=/dev/null", "bs=64k", "count=20000")
    ask = ["annotate", "vfs_read", "dd.pb.zst", "--source-dir", WORKLOADS / "kernel"]
    image = vmlinux(kallsyms, kernel_id)
    shown = kprof(*ask, "--vmlinux", image).stdout
    assert re.search(r"100% .* inlined_helper\(\); /\* in the function", shown)
    hot = re.findall(r"% .* ([0-9a-f]+)  (\w+)$", shown.partition("from vmlinux")[2], re.M)
    start = kallsyms["vfs_read"][0] - kallsyms["_stext"][0]
    assert hot and all(text == "nop" and 0 <= int(at, 16) - start < 4096 for at, text in hot)

    other = kprof.folder / "other"
    other.write_bytes(image.read_bytes().replace(bytes.fromhex(kernel_id), b"\xab" * 20))
    refused = kprof(*ask, "--vmlinux", other, status=1)
    assert kernel_id in refused.stderr and not refused.stdout
    kprof("cache", "add", image)
    assert kprof(*ask).stdout == shown


def test_saved_kallsyms_takes_only_a_vmlinux_with_text_of_its_length(kprof, kallsyms, kernel_id):
    image = vmlinux(kallsyms, kernel_id)
    at = {name: int(address, 16) + (1 << 40)
          for address, _, name in map(str.split, run("nm", image).stdout.splitlines())}
    ask = ["symbolize", "--kallsyms", "saved", "--vmlinux", image, hex(at["vfs_read"] + 32)]

    def save():
        (kprof.folder / "saved").write_text("".join(f"{a:x} T {name}\n" for name, a in at.items()))

    save()
    assert rows(kprof(*ask))[0][3] == line_of("kernel/image.c", "the function")
    at["_etext"] += 1
    save()
    assert "not of one kernel" in kprof(*ask, status=1).stderr


def test_vmlinux_of_another_build_is_refused_with_both_ids(kprof, kallsyms, kernel_id):
    error = kprof("symbolize", "--kernel", "--vmlinux", vmlinux(kallsyms, "ab" * 20), "0",
                  status=1).stderr
    assert kernel_id in error and "ab" * 20 in error
    assert "not an ELF file" in kprof("symbolize", "--kernel", "--vmlinux", __file__, "0",
                                      status=1).stderr


def test_recording_hides_kaslr_and_takes_only_its_own_kernel(kprof, kallsyms, kernel_id):
    kprof.record("-o", "dd.pb.zst", "--", "dd", "if=/dev/urandom", "of=/dev/null", "count=300",
                 "bs=64k")
    raw = run("zstd", "-dc", kprof.folder / "dd.pb.zst", text=False).stdout
    assert b"vfs_read" in raw
    assert not re.search(rb"[\x80-\xff]{3}\xff{5}\x01|ffffffff[0-9a-f]{8}", raw)
    image = vmlinux(kallsyms, kernel_id)
    folded = kprof("report", "dd.pb.zst", "--plain", "--vmlinux", image).folded
    assert folded.count("vfs_read", "inlined_helper") == folded.count("vfs_read") > 0
    error = kprof("report", "dd.pb.zst", "--vmlinux", vmlinux(kallsyms, "ab" * 20), status=1).stderr
    assert kernel_id in error and "ab" * 20 in error
    assert kprof("report", "dd.pb.zst", "--kallsyms", "/proc/kallsyms").folded.count("vfs_read_[k]")
    (kprof.folder / "other").write_text(Path("/proc/kallsyms").read_text()
                                        .replace(" vfs_read\n", " another\n"))
    assert kernel_id in kprof("report", "dd.pb.zst", "--kallsyms", "other", status=1).stderr


def test_elf_and_process_addresses_are_named(kprof, spawn):
    program = build_workload("hot.c")
    start = int(re.search(r"^(\w+) t hot$", run("nm", program).stdout, re.M)[1], 16)
    place = run("addr2line", "-e", program, hex(start + 1)).stdout.split()[0]
    assert rows(kprof("symbolize", "--elf", program, f"{start + 1:X}", "0xffffff")) == [
        [f"{start + 1:X}", "hot+0x1", str(program), place], ["0xffffff", "??", str(program)]]
    target = spawn(program, ready="ready")
    address = hex(int(Path(f"/proc/{target.pid}/maps").read_text().split("-")[0], 16) + start)
    assert rows(kprof("symbolize", "-p", target.pid, "--name", "hot"))[0][:3] == [
        address, "hot+0x0", str(program)]


def test_each_address_is_answered_as_it_arrives(kprof, spawn):
    (kprof.folder / "map").write_text("10 10 old\n0x10 0x8 a\tb \x1b[31m\r\nbroken\n20 4 last")
    asked = spawn(KPROF, "symbolize", "--perf-map", kprof.folder / "map", stdin=subprocess.PIPE,
                  stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    for question, answer in [("11", "a b  [31m+0x1\tjit"), ("\n 0x23\r", "last+0x3\tjit"),
                             ("24", "??\t??"), ("nonsense", "??\t??")]:
        asked.stdin.write(question + "\n")
        asked.stdin.flush()
        assert asked.stdout.readline() == f"{question.strip()}\t{answer}\n"
    errors = asked.communicate()[1]
    assert asked.returncode == 1 and "first line 3" in errors and "first line 5" in errors


@pytest.mark.parametrize("args, status, message", [
    (["10"], 2, "one source"),
    (["--kernel", "-p", 1, "10"], 2, "one source"),
    (["--kernel", "vfs_read"], 2, "--name"),
    (["--kernel", "--name", "no_such_function"], 1, "no_such_function"),
    (["--kallsyms", __file__, "10"], 1, "no code symbols"),
    (["--perf-map", "/dev/null", "10"], 1, "no entries"),
    (["--perf-map", "missing", "10"], 1, "missing: No such file"),
    (["--elf", __file__, "10"], 1, "ELF"),
    (["-p", 2**30, "10"], 1, str(2**30)),
])
def test_a_bad_question_gets_one_line(kprof, args, status, message):
    result = kprof("symbolize", *args, status=status)
    assert message in result.stderr.splitlines()[0] and not result.stdout


@pytest.mark.parametrize("static", [False, True])
def test_example_builds_against_libkprof(tmp_path, static):
    flags = run("pkg-config", "--cflags", "--libs", *["--static"] * static, BUILD / "libkprof.pc",
                f"--define-variable=libdir={BUILD}",
                f"--define-variable=includedir={ROOT}/include").stdout.split()
    source, example = ROOT / "docs/examples/symbolize.c", tmp_path / "example"
    run("gcc", "-g", "-std=c99", "-Wall", "-Wextra", "-Werror", source, "-o", example, *flags,
        "-static" if static else f"-Wl,-rpath,{BUILD}")
    own, library, nothing = run(example).stdout.splitlines()
    assert own.startswith(f"print at {source}:") and own.endswith(f" in {example}")
    assert library.startswith("kprof_version at ")
    assert library.endswith(f" in {example if static else BUILD / 'libkprof.so'}")
    assert nothing == "0x10: the address lies in no known mapping"


def test_libkprof_exports_its_header_and_nothing_else():
    header = ROOT / "include/kprof/symbolize.h"
    declared = set(re.findall(r"\b(kprof_\w+)\(", header.read_text())) - {"kprof_symbol_fn"}
    archive = re.sub(r" W eu_\w+", "", run("nm", "-g", BUILD / "libkprof.a").stdout)  # libelf's
    for listing in run("nm", "-D", BUILD / "libkprof.so").stdout, archive:
        assert set(re.findall(r" [BDRTW] (\w+)", listing)) == declared
    run("g++", "-fsyntax-only", "-Wall", "-Wextra", "-Wpedantic", "-Werror", "-xc++", "-",
        input=f'#include "{header}"\nkprof_options options = KPROF_OPTIONS_INIT;')


def test_every_static_function_of_one_name_is_found(kprof, spawn, tmp_path):
    twin = "__attribute__((used)) static void twin(void) {}\n"
    (tmp_path / "a.c").write_text(twin)
    (tmp_path / "b.c").write_text(
        f'#include <unistd.h>\n{twin}int main(void) {{ write(1, "ready\\n", 6); pause(); }}\n')
    run("gcc", "-w", "a.c", "b.c", "-o", "twins", cwd=tmp_path)
    by_nm = [int(line.split()[0], 16) for line in run("nm", "-n", tmp_path / "twins").stdout
             .splitlines() if line.endswith(" twin")]
    for source in ["--elf", "twins"], ["-p", spawn(tmp_path / "twins", ready="ready").pid]:
        first, second = (int(row[0], 16)
                         for row in rows(kprof("symbolize", *source, "--name", "twin")))
        assert second - first == by_nm[1] - by_nm[0]
