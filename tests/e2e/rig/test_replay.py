"""A replayed run gives the profile of the live run that it recorded, without root or the target."""

import json
import re
import shutil
from pathlib import Path

from harness import Folded, build_workload, run
from harness.paths import BUILD

NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
# What a run costs, and how long its set-up took, are not on the tape.
OF_THE_MACHINE = ("seconds", "collector_cpu_seconds", "peak_rss_bytes")


def health(done):
    stats = json.loads(done.stderr)
    return {key: value for key, value in stats.items() if key not in OF_THE_MACHINE}


def record_and_replay(folder, *args, between=lambda: None):
    replay = shutil.copy(BUILD / "replay", folder)
    live = run(replay, "record", folder, *args, cwd=folder)
    between()
    replayed = run(*NOBODY, replay, "play", folder)
    assert replayed.stdout == live.stdout
    assert health(replayed) == health(live)
    return Folded(replayed.stdout)


def test_native_programs_that_fork_exec_and_are_deleted_since(public_dir):
    hot = Path(shutil.copy(build_workload("hot.c"), public_dir))
    script = f"{hot} 0.1 & dd if=/dev/urandom of=/dev/null bs=1M count=30; wait"
    folded = record_and_replay(public_dir, "sh", "-c", script, between=hot.unlink)
    assert any(frame.startswith("hot (") for frame in folded.frames)
    assert "vfs_read_[k]" in folded.frames


def test_waits_of_running_processes_whose_stacks_are_read_in_place(public_dir, spawn):
    server = spawn(build_workload("capture/server.c"), ready="ready")
    folded = record_and_replay(public_dir, "--wall", "-p", server.pid, 300, between=server.kill)
    assert folded.count("_start", re.compile("^main"), "do_wait_[k]") > 250000
    assert any(frame.startswith("in_grandchild") for frame in folded.frames)


def test_python_whose_lines_are_read_from_its_memory(public_dir):
    script = "import time\ndef work():\n  while time.process_time() < 0.4: sum(range(99))\nwork()"
    folded = record_and_replay(public_dir, "/usr/bin/python3", "-c", script)
    assert any(frame.startswith("work") and ":3" in frame for frame in folded.frames)


def test_generated_code_with_its_jitdump(public_dir):
    folded = record_and_replay(public_dir, build_workload("jit/reuse.c"), 0.3)
    assert {"first_[j]", "second_[j]"} <= folded.frames
