"""Fast sampling of a host in turmoil, on the checked kernel. Any report in its log fails a test."""

import pytest

from harness import build_workload, run
from harness.process import tool

# The other tests turn these off, since a crowded host would set them off.
WATCH_FOR_STALLS = """echo 0 >/sys/module/rcupdate/parameters/rcu_cpu_stall_suppress
    sysctl -w kernel.soft_watchdog=1 kernel.watchdog_thresh=30 kernel.hung_task_timeout_secs=120"""

MODES = ["-F 10000", "-F 50000 --allow-fast-clock", "-F 10000 --wall", "-e context-switches -c 1",
         "-e page-faults -c 1"]


@pytest.fixture
def busy_vm(boot_vm):
    """A guest with threads that switch, processes that come and go, and stacks that need a walk."""
    vm = boot_vm()
    vm.run(WATCH_FOR_STALLS)
    chatter = vm.put(build_workload("waits/chatter.c"))
    device = vm.put(build_workload("kernel/device.c", "-static", "-fno-omit-frame-pointer"))
    for step in (f"{chatter} 0.2", f"{device} 0.02", f"{chatter} 9 & sleep 0.1; kill -9 $!; wait"):
        vm.start("nice", "sh", "-c", f"while :; do {step}; done")
    yield vm
    # Lockdep turns itself off at its first report, even one during the boot.
    assert vm.run("grep debug_locks: /proc/lockdep_stats").stdout.split()[1] == "1"
    assert vm.run("dmesg | grep -E 'BUG:|WARNING:|INFO:'", status=None).stdout == ""


def test_kernel_has_type_tags(vm, tmp_path):
    (tmp_path / "btf").write_bytes(vm.get("/sys/kernel/btf/vmlinux"))
    assert "TYPE_TAG 'rcu'" in run("bpftool", "btf", "dump", "file", tmp_path / "btf").stdout


@pytest.mark.parametrize("mode", MODES)
def test_fast_sampling_counts_every_sample_and_survives_being_killed(busy_vm, mode):
    stats = busy_vm.record("-a", *mode.split(), "-d", 5, "-o", "/dev/null", timeout=900).stats
    assert stats["samples"] > 100 and stats["samples"] + stats["lost"] == stats["taken"]

    pid = busy_vm.start("kprof", "-a", *mode.split(), "-o", "/dev/null")
    busy_vm.run(f"until ls -l /proc/{pid}/fd | grep -q perf_event; do kill -0 {pid} || exit; "
                f"sleep 0.2; done; sleep 2", timeout=900)
    busy_vm.end(pid, signal="KILL")
    busy_vm.run("while grep -q bpf_prog_.*kprof /proc/kallsyms; do sleep 0.5; done", timeout=300)


@pytest.mark.parametrize("unwinding", ["fp", "dwarf"])
def test_perf_at_the_same_rate_leaves_the_log_clean_too(busy_vm, unwinding):
    """Tells a fault of the kernel's sampling from one of kprof's."""
    result = busy_vm.run(busy_vm.put(tool("perf")), "record", "-a", "-e", "cpu-clock", "-F", 10000,
                         "--call-graph", unwinding, "--no-bpf-event", "-N", "-B", "-o",
                         "/dev/null", "sleep", 5, timeout=900)
    assert "Captured and wrote" in result.stderr
