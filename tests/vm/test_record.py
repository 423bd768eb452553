"""What may not be tried on the host: the whole system, sysctls, lockdown and CPU hotplug."""

import re

import pytest

from harness import Folded, build_workload
from harness.paths import ARCH
from harness.vm import KERNELS, SKIP_STALLS


def test_whole_system_leaves_idle_out_unless_asked(vm):
    hot = vm.start(vm.put(build_workload("hot.c")))
    busy = vm.record("-a", "-F", 49, "--no-inline", "-o", "-", "-o", "all.svg", "-o",
                     "all.pb.zst", "--", "sleep", 1)
    assert busy.folded.count("hot", "_start", "main", "hot") > 2
    assert b">all processes, during sleep<" in vm.get("all.svg")
    assert busy.stats["samples"] + busy.stats["lost"] == busy.stats["taken"]
    assert vm.run("kprof report --group-by service_name all.pb.zst").folded.count(
        "service_name=hot", "main", "hot")
    named = vm.record("--name", "hot", "--wall", "-F", 49, "--no-inline", "-d", 0.5).folded
    assert named.share("hot") == 1 and named.count("_start", "main", "hot")
    vm.end(hot)  # kprof itself may keep the other CPU busy
    with_idle = vm.record("-a", "--idle", "-F", 49, "--no-inline", "-d", 1)
    assert with_idle.folded.count("do_idle_[k]") and not busy.folded.count("do_idle_[k]")


@pytest.mark.parametrize("kernel_version", KERNELS[:1])  # it needs a boot of its own
def test_every_online_cpu_is_sampled_as_they_come_and_go(boot_vm, kernel_version):
    # On arm64 a CPU is possible only if the machine has it, and emulating hundreds is too slow.
    # Linux 6.12 is as strict on x86-64.
    can_pretend = ARCH != "arm64" and kernel_version == "6.1"
    boot_args, smp, possible = \
        ("possible_cpus=384", 4, "0-383") if can_pretend else ("maxcpus=4", 8, "0-7")
    vm = boot_vm(boot_args, smp=smp)
    assert vm.run("cd /sys/devices/system/cpu; cat possible online").stdout.split() == \
        [possible, "0-3"]
    for name in ("cpu0", "cpu1", "cpu2", "cpu3", "cpu1-again"):
        vm.put(build_workload("hot.c", SKIP_STALLS), f"/tmp/{name}")
    vm.write("/tmp/plug", """cd /sys/devices/system/cpu
        for n in 0 1 3; do taskset -c $n /tmp/cpu$n 0.2; done
        echo 0 >cpu1/online; echo 1 >cpu1/online; echo 1 >cpu2/online
        for n in 1 2; do until grep -q "CPU $n has come online" /tmp/log; do sleep 0.1; done; done
        taskset -c 2 /tmp/cpu2 0.2; taskset -c 1 /tmp/cpu1-again 0.2""")
    text = vm.run("echo 0 >/sys/devices/system/cpu/cpu2/online; "
                  "kprof -v -F 99 --rings 4 -- sh /tmp/plug 2>/tmp/log").stdout
    assert {stack[0] for stack in Folded(text).through("main", "hot").stacks} == \
        {"cpu0", "cpu1", "cpu2", "cpu3", "cpu1-again"}


def test_kernel_settings_are_explained(boot_vm):
    vm = boot_vm()

    def refusal(command):
        return vm.run(command, status=1).stderr

    vm.run("sysctl -w kernel.perf_event_paranoid=3")
    assert re.fullmatch("kprof: .*sysctl kernel.perf_event_paranoid=2\n", refusal(
        f"{vm.put_installed('/usr/bin/setpriv')} --bounding-set=-sys_admin kprof -- true"))

    vm.run("sysctl -w kernel.perf_event_max_sample_rate=500 kernel.kptr_restrict=2")
    assert re.fullmatch("kprof: 600 Hz .* limit of 500: use -F 500, .*\n",
                        refusal("kprof -F 600 -- true"))
    vm.run("kprof -- true")

    vm.run("echo confidentiality >/sys/kernel/security/lockdown")
    assert re.fullmatch("kprof: .*lockdown.*\n", refusal("kprof --capture bpf -- true"))
    assert "Sampling without BPF" in vm.run("kprof -- true").stderr
    report = vm.run("kprof doctor -q").stdout
    assert re.findall(r"^warn +(\w+)", report, re.M) == \
        ["lockdown", "kernel", "frequency", "capture"]


@pytest.mark.parametrize("kernel_version", KERNELS[:1], indirect=True)
def test_a_crash_of_kprof_leaves_no_core_dump_and_one_of_its_command_does(vm):
    dumps = vm.run("""mkdir dumps && cd dumps && ulimit -c unlimited
                      echo core.%e >/proc/sys/kernel/core_pattern
                      kprof --no-inline -- sh -c 'kill -ABRT $$' >/dev/null
                      kprof -- sh -c 'kill -ABRT $PPID'
                      echo core >/proc/sys/kernel/core_pattern; ls""").stdout
    assert [name.split(".")[1] for name in dumps.split()] == ["sh"]
