"""Ruby's frames are read from the timer and from the scheduler's tracepoint."""

import re

import pytest

from harness.paths import ARCH
from harness.runtimes.rubies import SCENES, Ruby
from harness.vm import KERNELS

# test_runtime_parts.py loads the part on every kernel.
pytestmark = pytest.mark.parametrize("kernel_version", KERNELS[:1], indirect=True)


def test_ruby_frames_are_read_running_and_waiting(vm):
    """With YJIT, on a stack that is large enough to be walked in BPF."""
    if ARCH == "arm64":
        assert "loaded the BPF part of Ruby" in vm.record("-v", "--", "true", "ruby").stderr
        return
    ruby = Ruby.named("debian")
    result = vm.record("--wall", "--no-inline", "-F", 19, "--", vm.put(ruby.program),
                       "--disable-gems", "--yjit", "--yjit-exec-mem-size=1", vm.put(SCENES), 0.8,
                       "threads", "nested")
    whole = result.folded.where(lambda stack: "[truncated]" not in stack)
    assert whole.count(*ruby.frames("Object#in_thread", "Object#spin")) > 100_000
    assert whole.count("Thread#join (cfunc)", re.compile(r"_\[k\]")) > 100_000
    assert whole.count(*ruby.frames(*["Object#nest"] * 101, "Object#spin")) > 100_000
    assert result.stats["walked_samples"]
