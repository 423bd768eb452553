"""The BPF programs for kernels before 6.1: on Debian 11's, and on 6.1 with the features of 5.15.

`make test-old-kernels` runs more of the VM tests on both.
"""

import re

import pytest

from harness import build_workload, run
from harness.paths import BUILD
from harness.probes import MIB, assert_growth_agrees_with_proc, assert_steps_are_exact
from harness.runtimes.pythons import put_python, scene_frame
from harness.unwind.stacks import CHAINS, LARGE_CHAINS, build_shapes, check_shapes
from harness.vm import AS_5_15, STEADY

LAST_HELPER_OF_5_15 = 175  # bpf_task_pt_regs, in that version's linux/bpf.h
on_5_10 = pytest.mark.parametrize("kernel_version", ["5.10"])
as_5_15 = pytest.mark.parametrize("kernel_version", [AS_5_15])


def test_old_build_calls_no_helper_that_5_15_lacks():
    """A forced 6.1 would not notice one."""
    def last_helper(folder):
        code = run("llvm-objdump", "-d", *folder.glob("*.bpf.o"),
                   *folder.glob("runtime/*.bpf.o")).stdout
        return max(int(number, 16) for number in re.findall(r"\t85 00 00 00 (\w\w) 00 00 00", code))

    assert last_helper(BUILD / "gen/old") == LAST_HELPER_OF_5_15 < last_helper(BUILD / "gen")


@on_5_10
def test_5_10_walks_large_stacks_and_refuses_probes(boot_vm):
    vm = boot_vm(**STEADY)
    chains = {**LARGE_CHAINS, "assembly": CHAINS["assembly"]}
    result = vm.record("-F", 999, "-U", "--no-inline", "--", vm.put(build_shapes("-static")), 0.03,
                       *chains, *LARGE_CHAINS, capture="auto")
    check_shapes(result.folded, chains)
    assert result.stats["walked_samples"] and result.stats["copied_samples"]
    for options, lack in [("--alloc", "cookies"), ("-e syscalls:sys_enter_getppid", "cookies"),
                          ("--wall --wakers", "bpf_snprintf")]:
        assert re.fullmatch(f"kprof: .* {lack} of Linux 5.1., which this kernel lacks\n",
                            vm.run(f"kprof {options} -- true", status=1).stderr)
    report = vm.run("kprof doctor").stdout
    assert re.search("^ok +capture +by BPF, .* lacks bpf_loop", report, re.M)
    assert re.findall(r"^warn +(\w+)", report, re.M) == ["probes", "wakers"]


@on_5_10
def test_5_10_reads_python_running_and_waiting(boot_vm):
    vm = boot_vm(**STEADY)
    result = vm.record("--wall", "-F", 199, "--", *put_python(vm), 0.2, "threads")
    assert result.folded.count(*map(scene_frame, ["run", "callback", "sort_key", "spin"])) > 50_000
    assert result.folded.count(*map(scene_frame, ["<module>", "threads"]),
                               re.compile(r"futex.*_\[k\]")) > 50_000


@as_5_15
def test_5_15_counts_hits_and_growth(boot_vm):
    vm = boot_vm()
    calls, grow = (vm.put(build_workload(f"probes/{name}.c")) for name in ("calls", "grow"))
    hit = "syscalls:sys_enter_getppid"
    result = vm.record("-v", "-e", hit, "--resident", "--max-overhead", 120, "-o", "run.pb.zst",
                       "--", "sh", "-c", f"{calls} 5; {grow} 4")
    assert "the BPF programs for old kernels" in result.stderr
    hits, growth = (vm.run("kprof", "report", "--sample-type", name, "run.pb.zst").folded
                    for name in (hit, "resident"))
    assert_steps_are_exact(hits, 5, "getppid")
    assert_growth_agrees_with_proc(growth, result.stdout, 0.49 * MIB)
