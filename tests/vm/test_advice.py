"""Advice about sysctls, lockdown and namespaces, which only a guest may follow."""

import pytest

from harness import build_workload
from harness.advice import Advice, Case
from harness.vm import KERNELS

# The advice is the same on each kernel, and each start of kprof takes seconds in a guest.
pytestmark = pytest.mark.parametrize("kernel_version", KERNELS[-1:])

TRUE = "kprof -q --no-cache -U -- true"

CASES = [
    Case(Advice("not only the target: use {}, or add --allow-fast-clock"), "kprof -F 10001 -- true",
         "kprof -q -U {0} -- true", "kprof -q -U -F 10001 --allow-fast-clock -- true"),
    Case(Advice("use -F {}, or sudo sysctl kernel.perf_event_max_sample_rate={}"),
         "sysctl kernel.perf_event_max_sample_rate=500; kprof -F 600 -- true",
         "kprof -q -F {0} -- true",
         "sysctl kernel.perf_event_max_sample_rate={1}; kprof -q -F 600 -- true"),
    Case(Advice("sudo sysctl kernel.perf_event_paranoid=2"),
         f"sysctl kernel.perf_event_paranoid=3; /usr/bin/setpriv --bounding-set=-sys_admin {TRUE}",
         f"sysctl kernel.perf_event_paranoid=2; /usr/bin/setpriv --bounding-set=-sys_admin {TRUE}"),
    Case(Advice("give kprof CAP_PERFMON and CAP_IPC_LOCK"),
         "sysctl kernel.perf_event_mlock_kb=0; ulimit -l 0;"
         f" /usr/bin/setpriv --bounding-set=-ipc_lock {TRUE}", f"ulimit -l 0; {TRUE}"),
    Case(Advice("get no names: sudo sysctl kernel.kptr_restrict=1"),
         "sysctl kernel.kptr_restrict=2; kprof doctor",
         "sysctl kernel.kptr_restrict=1; kprof doctor"),
    Case(Advice("read it as root, under sysctl kernel.kptr_restrict=1"),
         "sysctl kernel.kptr_restrict=2; kprof symbolize --kallsyms /proc/kallsyms --name vfs_read",
         "sysctl kernel.kptr_restrict=1;"
         " kprof symbolize --kallsyms /proc/kallsyms --name vfs_read"),
    Case(Advice("use -e cpu-clock"), "kprof -e branch-misses -- true",
         "kprof -q -e cpu-clock -- true"),
]


def test_following_it_ends_the_complaint(boot_vm):
    vm = boot_vm()
    vm.put_installed("/usr/bin/setpriv")

    def shell(script):
        result = vm.run(f"exec 2>&1; set -e; {script}", status=None)
        return result.status, result.stdout

    for case in CASES:
        case.check(shell)


def test_lockdown_for_integrity_allows_sampling(boot_vm):
    def start_under(level):
        return boot_vm().run(f"echo {level} >/sys/kernel/security/lockdown; "
                             "kprof -q --no-cache -U --capture bpf -- true", status=None)

    Advice("boot with lockdown=integrity").taken_from(start_under("confidentiality").stderr)
    assert start_under("integrity").status == 0


def test_summary_s_advice_on_the_host_s_settings_works(boot_vm):
    vm = boot_vm()
    vm.start("dd if=/dev/zero of=/dev/null bs=64k")
    everything = ("-a", "-F", 49, "--no-inline", "-d", 1)

    vm.run("sysctl kernel.kptr_restrict=2")
    vm.run("mkdir -p /usr/local/bin")
    vm.write("/usr/local/bin/kprof", '#!/bin/sh\nexec unshare -pf --mount-proc /usr/bin/kprof "$@"')
    vm.run("chmod +x /usr/local/bin/kprof")
    confined = vm.record(*everything, "-v")
    Advice("set sysctl kernel.kptr_restrict=1, and give kprof CAP_SYSLOG").given_for(
        "kernel_restricted", confined)
    Advice("run kprof in the host's PID namespace").given_for("other_namespace", confined)

    vm.run("sysctl kernel.kptr_restrict=1; rm /usr/local/bin/kprof")
    followed = vm.record(*everything)
    assert followed.folded.count("dd", "vfs_read_[k]")
    causes = followed.stats["causes"]
    assert not causes["kernel_restricted"] and not causes["other_namespace"]


def test_lower_rate_is_not_throttled(boot_vm):
    vm = boot_vm()
    script = f"sysctl kernel.perf_event_max_sample_rate=500; {vm.put(build_workload('hot.c'))} 0.5"

    def record(rate):
        vm.run("sysctl kernel.perf_event_max_sample_rate=10000")
        return vm.record("-F", rate, "-U", "--no-inline", "--", "sh", "-c", script)

    Advice("lower the rate with -F").given_for("throttled", record(999))
    followed = record(19)
    assert followed.stats["samples"] and not followed.stats["causes"]["throttled"]
