"""Python's frames are read on each kernel, from the timer and from the scheduler's tracepoint."""

from harness.pythons import SCENES, Python, scene_frame


def test_python_frames_are_read_running_and_waiting(vm):
    python = Python.named("debian")
    library = python.prefix / "lib" / f"python{python.version}"
    for name in "os.py", "encodings/__init__.py", "encodings/aliases.py", "encodings/utf_8.py":
        vm.put(library / name)
    command = ["env", "PYTHONHASHSEED=1", vm.put(python.program), "-S", "-Xutf8", vm.put(SCENES)]
    folded = vm.record("--wall", "-F", 19, "--", *command, 1, "threads").folded
    assert folded.count(*map(scene_frame, ["run", "callback", "sort_key", "spin"])) > 100_000
    assert folded.count(*map(scene_frame, ["<module>", "threads"]), "schedule_[k]") > 100_000
