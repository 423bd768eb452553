"""The bound on time in BPF. Under emulation a walk is slow, so ordinary rates reach it."""

import re

import pytest
from pytest import approx

from harness import build_workload
from harness.wakers import check_relay

DEEP = ("--max-depth", 8192, "--no-inline", "-U")
pytestmark = pytest.mark.parametrize("kernel_version", ["6.12"], indirect=True)


def on_one_cpu(vm, *args):
    return ("--", "taskset", "-c", 1, vm.put(build_workload("capture/halves.c")), *args)


def steps_of(result):
    return [*map(int, re.search(r"steps: (\d+) shallow, (\d+) deep", result.stderr).groups())]


def assert_within_budget(result):
    stats = result.stats
    assert stats["bpf_seconds"] < 0.1 * stats["seconds"]
    assert stats["samples"] + stats["lost"] == stats["taken"]
    assert 0 < stats["thinned"] < stats["samples"]
    assert re.search(r"[\d,]+ samples were thinned", result.stderr)


def test_a_deep_stack_keeps_its_speed_and_its_share(vm):
    result = vm.record(*DEEP, "-o", "-", "-o", "run.pb.zst", *on_one_cpu(vm, "spin", 3))
    assert_within_budget(result)
    # The halves are equal unless the host takes the guest's CPU away, which also makes a walk so
    # slow that one sample stands for much of the run.
    shallow_steps, deep_steps = steps_of(result)
    by_thinning = vm.run("kprof report -f folded -K --group-by one_in run.pb.zst").stdout
    coarsest = max(map(int, re.findall(r"one_in=(\d+)", by_thinning))) / result.folded.total
    assert result.folded.share("shallow") == approx(shallow_steps / (shallow_steps + deep_steps),
                                                    abs=0.05 + 2 * coarsest)


def test_thinned_page_faults_add_up_to_the_true_number(vm):
    result = vm.record(*DEEP, "-e", "page-faults", "-c", 1, *on_one_cpu(vm, "fault", 1))
    assert_within_budget(result)
    assert result.folded.count("shallow", "work", "work", "fault") == \
        approx(steps_of(result)[0], rel=0.5)


@pytest.mark.parametrize("options", [("-e", "cs", "-c", 1), ("--off-cpu",), ("--wall",)], ids=str)
def test_walks_at_context_switches_stay_bounded_while_kprof_is_stopped(vm, options):
    halves = vm.put(build_workload("capture/halves.c"))
    result = vm.record(*DEEP, *options, "--", "taskset", "-c", 1, "sh", "-c",
                       f"(sleep 1; kill -STOP $PPID) & {halves} nap 0.6; wait; kill -CONT $PPID")
    assert_within_budget(result)
    if "-e" not in options:
        assert re.search(r"Timing [\d,]+ context switches took about", result.stderr)


def test_deep_wakers_stay_bounded_and_keep_their_share(vm):
    result = vm.record(*DEEP, "--off-cpu", "--wakers", "--", "taskset", "-c", 1,
                       vm.put(build_workload("waits/relay.c")), 3, 1000, 1000)
    assert_within_budget(result)
    check_relay(result, margin=0.2)


def test_walks_in_a_counters_interrupt_stay_under_the_kernels_limit(vm):
    """No machine here has a counter, so the clock is given a counter's limits."""
    allowed_ns = 250_000  # a quarter of the shortest period
    vm.run("sysctl -w kernel.perf_event_max_sample_rate=1000")
    try:
        result = vm.record(*DEEP, "--as-counter", *on_one_cpu(vm, "spin", 1))
    finally:
        vm.run("sysctl -w kernel.perf_event_max_sample_rate=100000")
    assert result.stats["bpf_seconds"] * 1e9 / result.stats["taken"] < allowed_ns / 2
    assert result.stats["causes"]["out_of_time"]


def test_samples_that_the_kernel_drops_are_told(vm):
    """If any sample is thinned, half a second's worth may be missing untold."""
    result = vm.record("--no-inline", "--", vm.put(build_workload("capture/map_calls.c")), 3)
    assert result.stats["causes"]["shortfall"] > 100
    assert "BPF map calls" in result.stderr
