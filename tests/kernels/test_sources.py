"""Sources that CI does not run with the BPF programs for old kernels, and the static file."""

import pytest

from harness import build_workload
from harness.paths import BUILD
from harness.probes import MIB, assert_growth_agrees_with_proc
from harness.vm import AS_5_15, STEADY, Vm
from harness.wakers import wakers_of


@pytest.fixture
def vm(version):
    with Vm(version, **STEADY) as guest:
        yield guest
        assert not guest.kernel_fault


@pytest.mark.parametrize("version", ["5.10", AS_5_15])
def test_earlier_waits_are_whole(vm):
    vm.start(vm.put(build_workload("waits/deadlock.c")))
    result = vm.record("--wall", "-a", "-F", 19, "-d", 1)
    run_us = result.stats["seconds"] * 1e6
    for function in "take_a_then_b", "take_b_then_a":
        assert result.folded.count(function) == pytest.approx(run_us, rel=0.2)


@pytest.mark.parametrize("version", [AS_5_15])
def test_wakers_are_threads_and_interrupts(vm):
    folded = vm.record("--off-cpu", "--wakers", "--no-inline", "--",
                       vm.put(build_workload("waits/holders.c")), 10).folded
    assert wakers_of(folded, "contend").count("[woken by holders]", "_start", "hold_long")
    assert wakers_of(folded, "usleep").count("[woken by interrupt]")


@pytest.mark.parametrize("version", ["5.10"])
def test_growth_agrees_with_proc(vm):
    result = vm.record("--resident", "-o", "run.pb.zst", "--",
                       vm.put(build_workload("probes/grow.c")), 4)
    growth = vm.run("kprof report --sample-type resident run.pb.zst").folded
    assert_growth_agrees_with_proc(growth, result.stdout, 0.49 * MIB)


@pytest.mark.parametrize("version", ["5.10"])
def test_limit_on_locked_memory_is_named(vm):
    limited = [vm.put_installed("/usr/bin/setpriv"), "--bounding-set=-sys_resource"]
    told = vm.record("--", "true", capture="auto", prefix=limited).stderr
    assert "count against ulimit -l" in told and "Sampling without BPF" in told


@pytest.mark.parametrize("version", ["5.10", AS_5_15])
def test_static_file_samples_both_ways(vm):
    vm.put(BUILD / "static/kprof", "/usr/bin/kprof")
    hot = vm.put(build_workload("hot.c", "-static"), "/usr/bin/hot")
    vm.run("rm -r /lib/*-gnu /lib64")
    for capture in "bpf", "perf":
        folded = vm.record("-F", 999, "--", hot, 0.1, capture=capture).folded
        assert folded.share("_start", "main", "hot") > 0.9
