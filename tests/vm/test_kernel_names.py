"""Kernel names where only a guest can show them: modules, BPF programs, kptr_restrict, kcore."""

import io
import re
import tarfile
from pathlib import Path

from harness import build_workload

FUNCTION = "wp512_process_buffer"
WHIRLPOOL = re.compile(r"^wp512_\w+_\[k\]")
RIPEMD = re.compile(r"^rmd160_\w+_\[k\]")


def prepare_hashing(vm):
    vm.load_module("algif_hash")
    vm.put_module("wp512")
    vm.put_module("rmd160")
    return vm.put(build_workload("kernel/hash.c"), "/bin/hash")


def test_module_that_replaces_another_during_the_run_has_its_own_names(vm):
    prepare_hashing(vm)
    vm.run("cp /bin/hash /bin/first && cp /bin/hash /bin/second && insmod /lib/modules/wp512.ko")
    # With the table in the cache, the first module's names do not depend on kprof's being quick.
    vm.run("kprof symbolize --kernel --name wp512_update")
    folded = vm.record("-F", 199, "-K", "--no-inline", "--", "sh", "-c",
                       "first wp512 0.3 && rmmod wp512 && sleep 0.2 &&"
                       "insmod /lib/modules/rmd160.ko && second rmd160 0.3").folded
    vm.run("rmmod rmd160")
    assert folded.count("first", WHIRLPOOL) > 3 and not folded.count("first", RIPEMD)
    assert folded.count("second", RIPEMD) > 3 and not folded.count("second", WHIRLPOOL)


def test_bpf_programs_are_named_as_they_come_and_go(vm):
    programs = vm.put(build_workload("kernel/programs.c"), "/bin/programs")
    folded = vm.record("-F", 199, "--no-inline", "--", programs, 0.2, "one", "two").folded
    one, two = (re.compile(rf"^bpf_prog_[0-9a-f]{{16}}_{name}_\[k\]") for name in ("one", "two"))
    assert folded.through("first_turn").share(one) > 0.3 and not folded.count("first_turn", two)
    assert folded.through("later_turn").share(two) > 0.3 and not folded.count("later_turn", one)

    vm.start(programs, 600, "earlier")
    address, _, name, _ = vm.run("until grep _earlier /proc/kallsyms; do :; done").stdout.split()
    assert vm.run("kprof symbolize --kernel", input=f"{int(address, 16) + 0x1800:x}").stdout \
        .split()[1:] == [f"{name}+0x1800", "bpf"]


def test_hidden_addresses_cost_one_warning_and_only_the_kernel_s_names(vm):
    hashing = prepare_hashing(vm)
    vm.run("insmod /lib/modules/wp512.ko")
    vm.write("/proc/sys/kernel/kptr_restrict", "2")
    result = vm.record("-F", 199, "--no-inline", "--", hashing, "wp512", 0.2)
    refusal = vm.run("kprof symbolize --kernel 0", status=1).stderr
    vm.run("echo 0 >/proc/sys/kernel/kptr_restrict && rmmod wp512")
    assert {frame for frame in result.folded.frames if frame.endswith("_[k]")} == {"[unknown]_[k]"}
    assert result.folded.count("main", "[unknown]_[k]") > 3
    assert result.stderr.count("kernel.kptr_restrict=1") == refusal.count("kptr_restrict=1") == 1


def test_module_file_of_another_build_is_refused_with_both_ids(vm):
    prepare_hashing(vm)
    vm.run("insmod /lib/modules/wp512.ko")
    running = vm.get("/sys/module/wp512/notes/.note.gnu.build-id")[16:]
    vm.write("other.ko", vm.get("/lib/modules/wp512.ko").replace(running, b"\xab" * len(running)))
    ask = "kprof symbolize --kernel --name wp512_update --vmlinux"
    answer = vm.run(f"{ask} /lib/modules/wp512.ko").stdout
    refusal = vm.run(f"{ask} other.ko", status=1).stderr
    vm.run("rmmod wp512")
    assert answer.split()[1:] == ["wp512_update+0x0", "wp512"]
    assert running.hex() in refusal and "ab" * len(running) in refusal


def test_recording_with_a_module_is_named_and_annotated_on_the_host(vm, kprof):
    hashing = prepare_hashing(vm)
    vm.run("insmod /lib/modules/wp512.ko")
    live = vm.record("-F", 199, "--no-inline", "-K", "-o", "-", "-o", "hash.pb.zst", "--",
                     hashing, "wp512", 0.2)
    vm.put(next(Path("/usr/lib").glob("*-linux-gnu/libcapstone.so.?")))
    from_kcore = vm.run("kprof", "annotate", FUNCTION, "hash.pb.zst").stdout
    vm.run("kprof cache add --for hash.pb.zst --cache-dir copy")
    vm.run("rmmod wp512 && tar -cf both.tar hash.pb.zst copy && rm -r copy")
    tarfile.open(fileobj=io.BytesIO(vm.get("both.tar"))).extractall(kprof.folder)

    assert live.folded.count(WHIRLPOOL) > 3
    assert kprof("report", "-K", "--no-inline", "hash.pb.zst").stdout == live.stdout
    refusal = kprof("annotate", FUNCTION, "hash.pb.zst", status=1).stderr
    assert re.search(r"\[wp512\] with build ID [0-9a-f]{40}.*cache add --kernel", refusal)
    from_copy = kprof("annotate", FUNCTION, "hash.pb.zst", "--cache-dir", "copy").stdout
    mixing = re.compile(r"\b(?:xor|eor)\w*\s.*")
    assert mixing.findall(from_copy) == mixing.findall(from_kcore) != []
