"""Kernel names where only a guest can show them: modules, BPF programs, kptr_restrict, kcore.

Each start of kprof takes seconds in a guest, so one recording serves several checks.
"""

import io
import re
import tarfile

from harness import build_workload
from harness.vm import SKIP_STALLS

FUNCTION = "wp512_process_buffer"
WHIRLPOOL = re.compile(r"^wp512_\w+_\[k\]")
RIPEMD = re.compile(r"^rmd160_\w+_\[k\]")


def prepare_hashing(vm):
    vm.load_module("algif_hash")
    vm.put_module("wp512")
    vm.put_module("rmd160")
    return vm.put(build_workload("kernel/hash.c", SKIP_STALLS), "/bin/hash")


def check_each_has_the_name_of_its_time(folded):
    assert folded.count("first", RIPEMD) > 3 and not folded.count("first", WHIRLPOOL)
    assert folded.count("second", WHIRLPOOL) > 3 and not folded.count("second", RIPEMD)
    one, two = (re.compile(rf"^bpf_prog_[0-9a-f]{{16}}_{name}_\[k\]") for name in ("one", "two"))
    assert folded.through("first_turn").share(one) > 0.3 and not folded.count("first_turn", two)
    assert folded.through("later_turn").share(two) > 0.3 and not folded.count("later_turn", one)


def check_module_of_another_build_is_refused_with_both_ids(vm):
    running = vm.get("/sys/module/wp512/notes/.note.gnu.build-id")[16:]
    vm.write("other.ko", vm.get("/lib/modules/wp512.ko").replace(running, b"\xab" * len(running)))
    refusal = vm.run("kprof symbolize --kernel --vmlinux other.ko 0", status=1).stderr
    assert running.hex() in refusal and "ab" * len(running) in refusal


def check_recording_is_named_and_annotated_on_the_host(vm, kprof, live):
    vm.put_library("libcapstone.so.?")
    from_kcore = vm.run("kprof", "annotate", FUNCTION, "run.pb.zst", "--all").stdout
    vm.run("kprof cache add --for run.pb.zst --cache-dir copy")
    vm.run("tar -cf both.tar run.pb.zst copy && rm -r copy")
    tarfile.open(fileobj=io.BytesIO(vm.get("both.tar"))).extractall(kprof.folder)

    assert kprof("report", "-K", "--no-inline", "run.pb.zst").folded.count(WHIRLPOOL) == \
        live.count(WHIRLPOOL)
    refusal = kprof("annotate", FUNCTION, "run.pb.zst", status=1).stderr
    assert re.search(r"\[wp512\] with build ID [0-9a-f]{40}.*cache add --kernel", refusal)
    from_copy = kprof("annotate", FUNCTION, "run.pb.zst", "--all", "--cache-dir", "copy").stdout
    mixing = re.compile(r"\b(?:xor|eor)\w*\s.*")
    assert mixing.findall(from_copy) == mixing.findall(from_kcore) != []


def test_modules_and_bpf_programs_are_named_as_they_come_and_go(vm, kprof):
    prepare_hashing(vm)
    programs = vm.put(build_workload("kernel/programs.c", SKIP_STALLS), "/bin/programs")
    vm.run("cp /bin/hash /bin/first && cp /bin/hash /bin/second && insmod /lib/modules/rmd160.ko")
    pid = vm.start(programs, 600, "earlier", log="ready")
    vm.run(f"until [ -s ready ]; do sleep 0.1; done; kill -STOP {pid}")
    # This also puts the table in the cache, so rmd160's names do not depend on kprof's being quick.
    # One that an earlier test left there lacks the module.
    vm.run("rm -rf ~/.cache/kprof")
    lines = vm.run("set -- $(grep -F _earlier /proc/kallsyms); echo $3; kprof symbolize --kernel "
                   "$(printf %x $((0x$1 + 0x1800))) --vmlinux /lib/modules/rmd160.ko").stdout
    name, _, *answer = lines.split()
    assert answer == [f"{name}+0x1800", "bpf"]

    live = vm.record("-F", 199, "--no-inline", "-o", "-", "-o", "run.pb.zst", "--", "sh", "-c",
                     f"first rmd160 0.2 && rmmod rmd160 && {programs} 0.2 one two >/dev/null &&"
                     "insmod /lib/modules/wp512.ko && second wp512 0.2").folded
    check_each_has_the_name_of_its_time(live)
    check_module_of_another_build_is_refused_with_both_ids(vm)
    check_recording_is_named_and_annotated_on_the_host(vm, kprof, live)
    vm.run("rmmod wp512")


def test_hidden_addresses_cost_one_warning_and_only_the_kernel_s_names(vm):
    hashing = prepare_hashing(vm)
    vm.run("insmod /lib/modules/wp512.ko && echo 2 >/proc/sys/kernel/kptr_restrict")
    result = vm.record("-F", 199, "--no-inline", "--", hashing, "wp512", 0.2)
    vm.run("echo 0 >/proc/sys/kernel/kptr_restrict && rmmod wp512")
    assert {frame for frame in result.folded.frames if frame.endswith("_[k]")} == {"[unknown]_[k]"}
    assert result.folded.count("main", "[unknown]_[k]") > 3
    assert result.stderr.count("kernel.kptr_restrict=1") == 1
