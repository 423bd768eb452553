"""Python's frames are read on each kernel, from the timer and from the scheduler's tracepoint."""

import re

from harness.runtimes.pythons import put_python, scene_frame


def test_python_frames_are_read_running_and_waiting(vm):
    folded = vm.record("--wall", "-F", 19, "--", *put_python(vm), 1, "threads").folded
    assert folded.count(*map(scene_frame, ["run", "callback", "sort_key", "spin"])) > 100_000
    in_futex = re.compile(r"futex.*_\[k\]")
    assert folded.count(*map(scene_frame, ["<module>", "threads"]), in_futex) > 100_000


def test_deep_python_stays_within_the_budget(vm):
    vm.write("/tmp/deep.py", """import time
def further(depth):  # frames of one function in a row would be too cheap to need thinning
    return down(depth - 1)
def down(depth):
    if depth:
        return further(depth - 1)
    while time.process_time() < end:
        sum(range(1000))
end = time.process_time() + 1.5
down(900)
""")
    result = vm.record("--no-inline", "-U", "--", "taskset", "-c", 1,
                       *put_python(vm)[:-1], "deep.py")
    assert result.folded.count("down (deep.py)")
    assert result.stats["thinned"] and result.stats["bpf_seconds"] < 0.1 * result.stats["seconds"]
