"""kprof, perf stat and bpftrace count the same hits; and what is too slow for CI's guests."""

import re
import shutil

import pytest

from harness import build_workload, run, tool, wait_for
from harness.sysroot import sysroot
from harness.vm import KERNELS, Vm

EXACT = ("--max-overhead", 10000)
TRACEPOINTS = ("syscalls:sys_enter_getppid", "raw_syscalls:sys_enter", "exceptions:page_fault_user")
FUNCTION = "kprobe:__do_sys_getppid"


def source(vm, name):
    return vm.run("kprof", "report", "run.pb.zst", "--sample-type", name).folded


def test_a_user_function_agrees_with_bpftrace(kprof, tmp_path):
    calls = shutil.copy(build_workload("probes/calls.c"), tmp_path)
    probe = f"uprobe:{calls}:step"
    theirs = run("bpftrace", "-e", f"{probe} {{ @ = count(); }}", "-c", f"{calls} 200").stdout
    assert f"@: {kprof('-e', probe, *EXACT, '--', calls, 200).folded.total}\n" in theirs


def test_the_kernels_probes_agree_with_perf_stat_and_bpftrace():
    with Vm(KERNELS[-1], memory_mb=2048) as vm:
        calls = vm.put(build_workload("probes/calls.c"))

        # perf counts the very same run, so kprof must also leave the hits to it.
        counted = vm.run("kprof", "-e", ",".join((*TRACEPOINTS, FUNCTION)), *EXACT, "-o",
                         "run.pb.zst", "--", vm.put(tool("perf")), "stat", "-x,", "-e",
                         ",".join(TRACEPOINTS), calls, 25).stderr
        theirs = {name: int(hits) for hits, name in re.findall(r"^(\d+),,([\w:]+)", counted, re.M)}
        assert theirs[TRACEPOINTS[0]] == 100
        for name in TRACEPOINTS:
            ours = source(vm, name).where(lambda stack: stack[0] == "calls")
            assert ours.total == theirs[name], name

        vm.run("kprof", "-e", f"{TRACEPOINTS[0]},{FUNCTION}", *EXACT, "-o", "run.pb.zst", "--",
               calls, 25)
        script = "".join(f'{probe} /comm == "calls"/ {{ @{key} = count(); }}' for key, probe in
                         (("hits", f"tracepoint:{TRACEPOINTS[0]}"), ("calls", FUNCTION)))
        printed = vm.run(vm.put(tool("bpftrace")), "-e", script, "-c", f"{calls} 25",
                         timeout=600).stdout
        assert f"@hits: {source(vm, TRACEPOINTS[0]).total}\n" in printed
        assert f"@calls: {source(vm, FUNCTION).total}\n" in printed


@pytest.mark.parametrize("version", KERNELS)
def test_python_frames_are_read_at_each_kind_of_hook(version):
    python = (sysroot() / "usr/bin/python3").resolve().name
    with Vm(version) as vm:
        for name in "os.py", "encodings/__init__.py", "encodings/aliases.py", "encodings/utf_8.py":
            vm.put_installed(f"/usr/lib/{python}/{name}")
        vm.write("ask.py", "import posix, time\ndef ask(): posix.getppid()\n"
                           "def fill(): return b'x' * (8 << 20)\n"
                           "time.sleep(3)\nfor _ in range(20): ask()\nfill()\n")
        vm.run("kprof", "-e", f"{TRACEPOINTS[0]},{FUNCTION}", "--resident", *EXACT, "-o",
               "run.pb.zst", "--", "env", "PYTHONHASHSEED=1",
               vm.put_installed(f"/usr/bin/{python}"), "-S", "-Xutf8", "ask.py")
        for name in TRACEPOINTS[0], FUNCTION:
            assert source(vm, name).count("<module> (ask.py)", "ask (ask.py)", "getppid") == 20
        assert source(vm, "resident").count("fill (ask.py)") == pytest.approx(8 << 20, rel=0.1)


@pytest.mark.parametrize("version", KERNELS)
def test_a_probe_on_the_rings_own_lock_is_bounded_and_goes_with_kill_9(version):
    lock = "kprobe:_raw_spin_unlock_irqrestore"
    with Vm(version) as vm:
        result = vm.record("-a", "-d", 3, "--wall", "--resident", "-e", lock, "-o", "run.pb.zst",
                           "--no-inline", timeout=600)
        stats = result.stats
        assert stats["causes"]["hits_thinned"] and "passed over" in result.stderr
        assert stats["samples"] + stats["lost"] == stats["taken"]
        assert source(vm, lock).total and not vm.kernel_fault

        vm.run("mount -t debugfs none /sys/kernel/debug")
        pid = vm.start("kprof", "-a", "-e", FUNCTION)

        def kprobes():
            return vm.run("cat /sys/kernel/debug/kprobes/list").stdout

        wait_for(lambda: "getppid" in kprobes(), "the probe")
        vm.run("kill", "-9", pid)
        wait_for(lambda: not kprobes(), "the probe to go")
