"""PHP's frames are read from the timer and from the scheduler's tracepoint."""

import re

import pytest

from harness import wait_for
from harness.paths import ARCH
from harness.runtimes.phps import MODES, SCENES, Php
from harness.runtimes.phps import scene_frames as frames
from harness.vm import KERNELS

# test_runtime_parts.py loads the part on every kernel.
pytestmark = pytest.mark.parametrize("kernel_version", KERNELS[:1], indirect=True)


def test_php_frames_are_read_running_and_waiting(vm):
    """With the JIT, on a stack that is large enough to be walked in BPF."""
    if ARCH == "arm64":
        assert "loaded the BPF part of PHP" in vm.record("-v", "--", "true", "php").stderr
        return
    php = Php.named("debian")
    opcache = vm.put_installed("/usr/lib/php/*/opcache.so")
    target = vm.start(vm.put(php.program), "-n", f"-dzend_extension={opcache}", *MODES["tracing"],
                      vm.put(SCENES), 0.3, *["naps", "nested"] * 900, log="/tmp/php.log")
    try:
        wait_for(lambda: vm.get("/tmp/php.log"), "PHP to start")
        # On a crowded host, an emulated kprof takes seconds to look at its first sample.
        for seconds in 4, 16, 64:
            result = vm.record("--wall", "--no-inline", "-F", 19, "-d", seconds, "-p", target)
            if result.stats["causes"]["interp_not_ready"] < result.stats["samples"] / 2:
                break
    finally:
        vm.run(f"kill {target}")
    whole = result.folded.where(lambda stack: "[truncated]" not in stack)
    assert whole.count(*frames("naps"), "usleep", re.compile(r"_\[k\]")) > 100_000
    assert whole.count(*frames(*["nest"] * 101, "spin")) > 100_000
    assert result.stats["walked_samples"]
