"""Tracepoints, kprobes and --resident on each kernel. A start is slow here, so runs are shared."""

import re

import pytest

from harness import build_workload
from harness.advice import Advice
from harness.probes import (MIB, assert_growth_agrees_with_proc, assert_only_slow_naps,
                            assert_steps_are_exact)

SYSTEM_CALL, FUNCTION = "syscalls:sys_enter_getppid", "kprobe:__task_pid_nr_ns"


def kernel_frame(pattern):
    return re.compile(rf"{pattern}_\[k\]")


def sources_of(vm, kprof):
    """A function from a source's name to its stacks. It reads on the host, which is quicker."""
    (kprof.folder / "run.pb.zst").write_bytes(vm.get("run.pb.zst"))
    return lambda name: kprof("report", "run.pb.zst", "--sample-type", name).folded


def test_hits_and_growth_are_true_in_one_run(vm, kprof):
    calls, grow = (vm.put(build_workload(f"probes/{name}.c")) for name in ("calls", "grow"))
    result = vm.record("-e", f"{SYSTEM_CALL},{FUNCTION},sched:sched_process_exit", "--resident",
                       "--max-overhead", 120, "-o", "run.pb.zst", "--",
                       "sh", "-c", f"{calls} 5; {grow} 4")
    source = sources_of(vm, kprof)
    assert result.stats["lost"] == result.stats["causes"]["hits_thinned"] == 0
    assert_steps_are_exact(source(SYSTEM_CALL), 5, "getppid")
    called = source(FUNCTION).ending(kernel_frame("sys_getppid"), kernel_frame("pid_nr_ns"))
    assert called.count("_start", "main", "thrice", "step", "getppid") == 15
    assert source("sched:sched_process_exit").ending("do_exit_[k]").count("calls") == 1
    assert_growth_agrees_with_proc(source("resident"), result.stdout, 0.49 * MIB)


@pytest.mark.parametrize("kernel_version", ["6.1"], indirect=True)
def test_slow_calls_are_timed(vm, kprof):
    *_, name = Advice("this kernel has no {} {}: did you mean {}?").taken_from(
        vm.run("kprof -e kprobe:hrtimer_nanoslep -- true", status=1).stderr)
    system_call, function = "syscalls:sys_enter_clock_nanosleep", f"kprobe:{name}"
    result = vm.record("-e", system_call, "-e", function, "--slower-than", "90ms", "-o",
                       "run.pb.zst", "--", vm.put(build_workload("probes/calls.c")), 0, "naps")
    source = sources_of(vm, kprof)
    assert not result.stats["causes"]["call_not_timed"]
    assert_only_slow_naps(source(system_call), result.stderr, "clock_nanosleep")
    assert_only_slow_naps(source(function), result.stderr, kernel_frame("common_nsleep"),
                          kernel_frame("hrtimer_nanosleep"))
