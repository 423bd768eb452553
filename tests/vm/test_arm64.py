"""What differs on arm64: the link register, signed return addresses, the vDSO and the code."""

import re
import struct

import pytest

from harness import WORKLOADS, build_workload
from harness.unwind.stacks import (
    ANY, CHAINS, LARGE_CHAINS, TRUNCATED, build_shapes, check_shapes, whole, with_chain,
)
from harness.sysroot import sysroot

RATE = ("-F", 199, "--no-inline")
PLAIN = ("-fomit-frame-pointer",)
SIGNED = ("-fomit-frame-pointer", "-mbranch-protection=pac-ret+leaf+bti")


def record(vm, flags, options, *shapes):
    return vm.record(*RATE, *options, "--", vm.put(build_shapes(*flags)), 0.3, *shapes)


def test_guest_signs_return_addresses(vm):
    assert " paca " in vm.run("cat /proc/cpuinfo").stdout


@pytest.mark.parametrize("flags, walked", [(PLAIN, False), (SIGNED, False), (SIGNED, True)],
                         ids=["plain", "signed", "signed and walked"])
def test_stacks_without_frame_pointers_are_whole(vm, flags, walked):
    # After the large stacks, the process is walked in BPF.
    large = LARGE_CHAINS if walked else {}
    result = record(vm, flags, ["--unwind", "auto" if walked else "copy"], *[*large] * 2, *CHAINS)
    folded = result.folded
    # The guest has no debug file to name the C library's own strlen.
    check_shapes(folded, {**CHAINS, **large, "plt": ("main", "in_plt", ANY)})
    assert folded.count("tiny") == with_chain(whole(folded), CHAINS["leaf"]).total
    # This one keeps its return address in the link register alone.
    assert folded.count("touch") == whole(folded).count("main", "in_fault", "touch")
    assert not folded.count(TRUNCATED, "in_vdso")
    assert whole(folded).count("in_vdso", "__kernel_clock_gettime")
    assert whole(folded).count("in_syscall", "el0_svc_[k]")
    assert (result.stats["walked_samples"] > 100) == walked
    assert result.stats["samples"] + result.stats["lost"] == result.stats["taken"]


def test_kernel_stacks_name_the_entries_that_kprof_looks_for(vm):
    """What such an entry interrupted made no call, so its address is not taken as a return's."""
    names = set(vm.run("grep -o ' el1h_64_[a-z]*$' /proc/kallsyms").stdout.split())
    assert names >= {"el1h_64_irq", "el1h_64_fiq", "el1h_64_sync"}
    faulting = "for n in 1 2 3 4; do dd if=/dev/zero of=/dev/null bs=64M count=1; done"
    folded = vm.record("-F", 199, "-K", "--", "sh", "-c", faulting).folded
    assert with_chain(folded, (re.compile("clear_user"), "el1h_64_sync_[k]")).total


def test_frame_pointer_mode_strips_signatures(vm):
    flags = ("-fno-omit-frame-pointer", "-mbranch-protection=standard")
    folded = record(vm, flags, ["--unwind", "fp"], "alloca", "deep").folded
    assert with_chain(folded, CHAINS["alloca"]).total
    assert with_chain(folded, LARGE_CHAINS["deep"]).total


def test_musl_is_whole_without_tables(vm):
    headers, lib = (sysroot() / f"usr/{each}/aarch64-linux-musl" for each in ("include", "lib"))
    flags = (*PLAIN, "-fno-asynchronous-unwind-tables", "-fno-unwind-tables", "-g0", "-static",
             "-nostdinc", f"-I{headers}", "-nostdlib", f"{lib}/crt1.o", f"{lib}/libc.a", "-lgcc")
    shapes = ["leaf", "vdso", "alloca", "signal", "thread", "recursion"]
    folded = record(vm, flags, [], *shapes).folded
    check_shapes(folded, {shape: CHAINS[shape] for shape in shapes})
    assert folded.count("tiny") == with_chain(whole(folded), CHAINS["leaf"]).total


def with_vdso_lookup_mended(go_program, copy):
    """Go 1.19 has wrong hashes for __kernel_clock_gettime, and so never calls 6.12's vdso."""
    wrong = struct.pack("<II", 0xd35ec75, 0x6e43a318)
    right = struct.pack("<II", 0xb0cd725, 0xdfa941fd)
    copy.write_bytes(go_program.read_bytes().replace(wrong, right))
    copy.chmod(0o755)
    return copy


def test_go_stacks_cross_to_c_and_back(vm, tmp_path):
    program = with_vdso_lookup_mended(build_workload("unwind/crossing.go"), tmp_path / "crossing")
    vm.put(program)
    # An emulated guest takes seconds to send the rules that crossing stacks needs.
    folded = vm.record("-F", 49, "--no-inline", "-U", "--", program, 5).folded
    root = (re.compile("^runtime.goexit"), "runtime.main", "main.main")
    calls_c = (re.compile("^runtime.asmcgocall"), "c_calls_go", "main.calledBack")
    assert whole(folded).count("c_spin") == whole(folded).count(*root, "main.inC", "c_spin") > 0
    assert whole(folded).count(*root, "main.inCallback", *calls_c, *calls_c, "main.goSpin")
    assert whole(folded).count(*root, "main.inVdso", re.compile("vdso|clock_gettime"))
    assert whole(folded).total > 0.9 * folded.total


def test_annotate_shows_the_code_and_its_lines_on_either_architecture(vm, kprof):
    vm.put_library("libcapstone.so.?")
    vm.put(WORKLOADS / "annotated.c")
    program = vm.put(build_workload("annotated.c", *SIGNED))
    live = vm.record("-F", 199, "-U", "-o", "-", "-o", "work.pb.zst", "--", program, 1)
    assert live.folded.count("main", "work", "inner_[i]") > 5
    (kprof.folder / "work.pb.zst").write_bytes(vm.get("work.pb.zst"))

    command = ("annotate", "work", "work.pb.zst", "--all")
    for text in (vm.run("kprof", *command).stdout, kprof(*command).stdout):
        assert text.startswith(f"work: {live.folded.count('work'):,} samples")
        assert 10 < float(re.search(r"([\d.]+)% .* bl .*<callee>", text)[1]) < 40
        # Capstone 4 knows paciasp only by its number.
        assert "/* half */" in text and re.search("paciasp|hint +#0x19", text)


def test_frame_whose_size_follows_the_length_of_vectors_is_found(boot_vm):
    vm = boot_vm(cpu_features=("sve=on", "sve256=on"))
    program = vm.put(build_workload("unwind/scalable.c", "-march=armv8.2-a+sve", "-Wl,-z,now",
                                    *PLAIN))
    folded = vm.record(*RATE, "-U", "--", program).folded
    chain = ("main", "scalable", "hot")
    assert with_chain(whole(folded), chain).total == folded.count("hot") > 10


def test_go_is_whole_on_its_system_stack_from_the_start(vm):
    folded = vm.record(*RATE, "-U", "--", vm.put(build_workload("unwind/growing.go")), 0.4).folded
    copying = folded.through("runtime.newstack").through("runtime.copystack")
    assert copying.count(re.compile("^runtime.goexit")) == copying.total
    assert copying.count("main.grower", "main.descend") > 5
