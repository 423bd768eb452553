"""Each test that asks for a guest runs once for each kernel."""

import contextlib

import pytest
from _pytest.runner import runtestprotocol

from harness.paths import ARCH
from harness.vm import KERNELS, Vm, checked
from harness.vm.qemu import STALE_BREAKPOINT

collect_ignore = [] if ARCH == "arm64" else ["test_arm64.py"]
if ARCH != "amd64":
    collect_ignore += ["test_devices.py", "test_old_kernels.py"]
if KERNELS != [checked.VERSION]:
    collect_ignore.append("test_stress.py")


def pytest_runtest_makereport(item, call):
    if call.when == "call":
        item.has_passed = call.excinfo is None


def pytest_runtest_protocol(item, nextitem):
    """Runs a test once more if the emulator itself took its guest down."""
    if item.path.parent.name != "vm":
        return None
    item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
    reports = runtestprotocol(item, nextitem=nextitem, log=False)
    if any(STALE_BREAKPOINT.search(report.longreprtext) for report in reports):
        item.session._setupstate.teardown_exact(None)  # a class or a module may own that guest
        reports = runtestprotocol(item, nextitem=nextitem, log=False)
    for report in reports:
        item.ihook.pytest_runtest_logreport(report=report)
    item.ihook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)
    return True


@pytest.fixture(scope="session", params=KERNELS)
def kernel_version(request):
    return request.param


@pytest.fixture(scope="session")
def _idle_guests(kernel_version):
    guests = []
    yield guests
    for guest in guests:
        guest.close()


@pytest.fixture
def vm(kernel_version, _idle_guests, request):
    """A guest shared with other tests: undo changes to its kernel, or use boot_vm.

    What a test leaves running is killed. After a failure the next test gets a new guest.
    """
    guest = _idle_guests.pop() if _idle_guests else Vm(kernel_version)
    yield guest
    fault = guest.kernel_fault
    if guest.alive and not fault and getattr(request.node, "has_passed", False):
        guest.end_processes()
        _idle_guests.append(guest)
    else:
        guest.close()
    assert not fault, fault


@pytest.fixture
def boot_vm(kernel_version):
    """boot_vm(boot_args="", smp=2) gives a guest of this test's own.

    Without arguments that is quick. Each new set of them costs a boot on a fresh machine.
    """
    guests = []
    with contextlib.ExitStack() as stack:
        def boot(*args, **options):
            guests.append(stack.enter_context(Vm(kernel_version, *args, **options)))
            return guests[-1]

        yield boot
        faults = [guest.kernel_fault for guest in guests if guest.kernel_fault]
    assert not faults, faults[0]
