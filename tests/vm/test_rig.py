"""The guest that the other tests here rely on."""

import random

from harness import build_workload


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
