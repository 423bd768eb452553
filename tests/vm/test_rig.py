"""The guest that the other tests here rely on."""

import random

import pytest

from harness import build_workload
from harness.paths import ARCH
from harness.vm import KERNELS, Vm
from harness.vm.qemu import STALE_BREAKPOINT


def test_guest_runs_the_kernel_asked_for_and_a_dynamic_program(vm, kernel_version):
    assert vm.run("uname -r").stdout.startswith(f"{kernel_version.split('-')[0]}.")
    assert vm.run(vm.put(build_workload("hot.c")), 0).stdout == "ready\n"


def test_bytes_status_and_errors_cross_unchanged(vm):
    data = random.Random(1).randbytes(200_001)
    vm.write("/tmp/data", data)
    assert vm.get("/tmp/data") == data
    result = vm.run("echo out; echo err >&2; exit 7", status=None)
    assert (result.status, result.stdout, result.stderr) == (7, "out\n", "err\n")


def test_background_process_lives_until_it_is_ended(vm):
    program = vm.put(build_workload("waits/deadlock.c"))
    first, second = vm.start(program), vm.start(program)
    vm.end(first)
    vm.run(f"[ ! -d /proc/{first} ] && kill -0 {second}")
    vm.end_processes()
    vm.run(f"[ ! -d /proc/{second} ]")


@pytest.mark.parametrize("kernel_version", KERNELS[:1], indirect=True)
def test_a_command_that_hangs_fails_with_the_guest_s_stacks(kernel_version):
    with Vm(kernel_version) as vm:
        pid = vm.start("sleep", 600)
        vm.run(f"until grep -q nanosleep /proc/{pid}/stack; do usleep 10000; done")
        shown = "task:sleep .*do_nanosleep" if ARCH == "amd64" else ""
        with pytest.raises(AssertionError, match=f"(?s)the guest hung.*{shown}") as raised:
            vm.run("sleep", 600, timeout=0.1)
        assert not STALE_BREAKPOINT.search(str(raised.value))
