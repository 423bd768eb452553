"""Debian's JVM in the VM, on each kernel. `make test-runtimes-arm64` runs this for arm64."""

import pytest
from harness import run, tool, wait_for
from harness.debian import locked, unpacked
from harness.runtimes.java import (MIXED, check_levels, classes, compare_parked, native_library,
                                   parse_dump)
from harness.paths import ARCH, CACHE
from harness.vm import KERNELS, Vm

JAVA = ["/opt/java/bin/java", "-Xmx64m", "-XX:+UseSerialGC", "-XX:-UsePerfData",
        "-cp", "/opt/classes"]


def small_java():
    """Only the modules that the workloads need, since the guest's files lie in its memory."""
    image = CACHE / f"java-image-{ARCH}"
    with locked(image):
        if not image.exists():
            root = unpacked("openjdk-17", ARCH, ["openjdk-17-jdk-headless"])
            run(tool("jlink"), "--module-path", next(root.glob("usr/lib/jvm/java-17-*/jmods")),
                "--add-modules", "java.management", "--output", image, timeout=600)
    return image


@pytest.fixture(scope="module", params=KERNELS)
def vm(request):
    with Vm(request.param) as guest:
        guest.put(small_java(), "/opt/java")
        for name in "lib/server/libjvm.so", "lib/libjli.so":
            guest.put(small_java() / name, f"/opt/java/{name}")
        guest.put(classes(), "/opt/classes")
        yield guest
        assert not guest.kernel_fault


def start(vm, *args):
    vm.end_processes()
    pid = vm.start(*JAVA, *args, log="/tmp/log")
    wait_for(lambda: "ready" in vm.run("cat /tmp/log").stdout, "Java to start", timeout=900)
    return pid


def test_java_threads_that_are_parked_match_the_jvms_dump(vm):
    pid = start(vm, "-Xbatch", "Parked", vm.put(native_library()))
    folded = vm.record("--wall", "--lines", "--threads", "-U", "-d", 1, "-p", pid,
                       timeout=600).folded
    vm.run("kill", "-QUIT", pid)
    wait_for(lambda: "JNI global" in vm.run("cat /tmp/log").stdout, "the dump")
    compare_parked(folded, parse_dump(vm.run("cat /tmp/log").stdout))


@pytest.mark.parametrize("flags", [[], ["-XX:TieredStopAtLevel=3"], MIXED],
                         ids=["c2", "c1", "mixed"])
def test_java_skips_no_frame(vm, flags):
    pid = start(vm, *flags, "Calls", "levels", 1000, "ready")
    result = vm.record("-F", 99, "-U", "-d", 15, "-p", pid, timeout=600)
    assert result.stats["walked_samples"] > 0.5 * check_levels(result.folded).total
