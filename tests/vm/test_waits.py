"""Waits and counted events on the oldest kernels."""

import pytest
from pytest import approx

from harness import Folded, build_workload
from harness.wakers import wakers_of


def test_earlier_waits_have_whole_stacks_across_the_host(vm):
    pid = vm.start(vm.put(build_workload("waits/deadlock.c")))
    vm.run(f"until [ $(cat /proc/{pid}/task/*/wchan | grep -o futex | wc -l) = 3 ]; "
           "do sleep 0.1; done")
    result = vm.record("--wall", "-a", "-F", 19, "-d", 1)
    for function in ("take_a_then_b", "take_b_then_a"):
        assert result.folded.count(function) == approx(result.stats["seconds"] * 1e6, rel=0.5)
    assert result.stats["samples"] + result.stats["lost"] == result.stats["taken"]


@pytest.mark.parametrize("kernel_version", ["6.1"], indirect=True)
def test_wakers_are_told_apart_without_kernel_names_and_withheld_across_pid_namespaces(vm):
    """A timer lands on the busy loop. The ticker lies outside kprof's namespace."""
    ticker, holders = (vm.put(build_workload(f"waits/{name}.c")) for name in ("ticker", "holders"))
    work = f"cat <>/tmp/fifo >/dev/null & a=$!; while :; do :; done & {holders} 10; kill $a $!"
    vm.write("/tmp/wakers.sh", work)
    folded = Folded(vm.run(f"""mkfifo /tmp/fifo; {ticker} /tmp/fifo >/dev/null &
        sysctl -qw kernel.kptr_restrict=2
        unshare -pf kprof --off-cpu --wakers --no-inline -- taskset 1 sh /tmp/wakers.sh; status=$?
        sysctl -qw kernel.kptr_restrict=0; kill $!; rm /tmp/fifo; exit $status""").stdout)
    assert wakers_of(folded, "contend").count("[woken by holders]", "_start", "hold_long")
    sleeps = wakers_of(folded, "usleep")
    assert sleeps.count("[woken by interrupt]") and not sleeps.count("[woken by sh]")
    assert set(wakers_of(folded, "cat").through("[woken by ticker]").stacks) == \
        {("[woken by ticker]", "[truncated]")}


def test_thread_that_blocks_again_during_the_scan_keeps_its_own_stack(boot_vm):
    """A probe inside the scan wakes the thread, which takes the scan's CPU and blocks elsewhere."""
    vm = boot_vm()
    edges = vm.put(build_workload("waits/edges.c", "-static"))
    pid = vm.run(f"""if ! uname -v | grep -qw PREEMPT; then
            mount -t debugfs none /sys/kernel/debug && echo full >/sys/kernel/debug/sched/preempt
        fi
        cd /sys/kernel/tracing
        echo p:scanning bpf_get_task_stack >kprobe_events && echo 1 >events/kprobes/enable || exit
        {vm.put_installed("/usr/bin/chrt")} --fifo 1 taskset 1 {edges} scan <trace_pipe &
        until grep -q wait /proc/$!/wchan; do sleep 0.1; done; echo $!""").stdout.strip()
    folded = Folded(vm.run(f"taskset 1 kprof --off-cpu -U -p {pid} -d 1").stdout)
    assert folded.share("main", "second_wait") > 0.9
