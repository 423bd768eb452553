"""Plain perf events where BPF cannot be had: as a user, and where the programs do not load."""

import re

import pytest

from harness import build_workload
from harness.advice import Advice
from harness.paths import ARCH
from harness.vm import AS_NOBODY, KERNELS, SKIP_STALLS, STEADY

SPLIT = {"sixty": 0.6, "thirty": 0.3, "ten": 0.1}


def check_split(vm, rate=299, seconds=1.5, **options):
    split = vm.put(build_workload("capture/split.c", SKIP_STALLS), "/usr/bin/split-time")
    result = vm.record("-F", rate, "--no-inline", "--", split, seconds, capture="auto", **options)
    own = result.folded.through("main")
    for name, share in SPLIT.items():
        assert own.share("_start", "main", name) == pytest.approx(share, abs=0.1)
    assert result.folded.share("[truncated]") <= 0.01
    return result


@pytest.mark.parametrize("kernel_version", KERNELS[:1])
def test_user_samples_as_far_as_perf_event_paranoid_allows(boot_vm):
    vm = boot_vm()
    vm.put_installed(AS_NOBODY[0])
    vm.run("sysctl kernel.perf_event_paranoid=3")
    command, = Advice("asks for CAP_SYS_ADMIN: sudo sysctl {}").taken_from(
        vm.run(*AS_NOBODY, "kprof", "--", "true", status=1).stderr)
    vm.run("sysctl", command)
    assert "time in the kernel" in check_split(vm, prefix=AS_NOBODY).stderr
    assert "run kprof with sudo" in vm.run(*AS_NOBODY, "kprof", "-a", "-d", 1, status=1).stderr

    vm.run("sysctl kernel.perf_event_paranoid=0")
    vm.start(*AS_NOBODY, vm.put(build_workload("hot.c"), "/usr/bin/hot"))
    whole_host = vm.record("-a", "-F", 49, "-d", 1, capture="auto", prefix=AS_NOBODY)
    assert whole_host.folded.count("hot", "_start", "main", "hot") > 2
    assert "time in the kernel" not in whole_host.stderr


@pytest.mark.parametrize("kernel_version", ["5.10" if ARCH == "amd64" else "6.1"])
def test_root_samples_where_bpf_cannot(boot_vm):
    vm = boot_vm(**STEADY)
    vm.run("cd /sys/kernel/btf; head -c 4096 vmlinux >/tmp/cut; mount --bind /tmp/cut vmlinux")
    told = check_split(vm, rate=999, seconds=0.3).stderr
    assert "BPF programs" in told and "Sampling without BPF: Python" in told
    vm.start("dd", "if=/dev/urandom", "of=/dev/null", "bs=64k")
    result = vm.record("-a", "-F", 299, "--no-inline", "-d", 0.2, capture="auto")
    assert result.folded.count("dd", "vfs_read_[k]") > 2
    assert re.search("^warn +capture +by plain perf events", vm.run("kprof doctor").stdout, re.M)
