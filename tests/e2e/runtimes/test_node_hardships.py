"""Node where its file, its stack or its memory cannot be had in the usual way."""

import re
import shutil
import signal
import struct
from pathlib import Path

from harness import WORKLOADS, run, tool, wait_for
from harness.advice import Advice
from harness.fleet import Agent
from harness.runtimes.nodes import SCENES
from harness.runtimes.nodes import scene_frames as frames

AS_NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]


def test_stripped_node_of_another_user_is_read_in_a_container(kprof, spawn, public_dir):
    """It has another name and is deleted, so V8 must copy its builtins instead of mapping them."""
    program = public_dir / "app"
    run("strip", "-o", program, Path(tool("node")).resolve())
    shutil.copy(SCENES, public_dir)
    script = 'exec 3<app && rm app && exec /proc/self/fd/3 scenes.js 1000 callback'
    target = spawn("unshare", "--pid", "--mount-proc", "--fork", *AS_NOBODY, "sh", "-c", script,
                   ready="ready", cwd=public_dir)
    folded = kprof.record_pid(int(run("pgrep", "-P", target.pid).stdout), "-U", "--no-inline",
                              cpu_seconds=0.2).folded
    assert folded.share(*frames("sorting"), "Builtins_ArrayPrototypeSort (stub)",
                        *frames("spin")) > 0.6


def test_agent_reads_a_node_that_starts_and_ends_under_it(kprof, store, cgroup):
    agent = Agent(kprof, store, "--cgroup", cgroup, "--interval", "200ms", "-F", 199)
    run(*cgroup.command(tool("node"), SCENES, 0.4, "split"))
    agent.stop()
    assert kprof("report", store).folded.count(*frames("split", "both", "large", "spin")) > 20


def test_frames_are_read_from_copies_of_the_stack_too(kprof, spawn):
    target = spawn("node", SCENES, 1000, "split", ready="ready")
    result = kprof.record_pid(target.pid, "-U", "--no-inline", "--unwind", "copy", cpu_seconds=0.2)
    assert not result.stats["walked_samples"]
    assert result.folded.share(*frames("split", "repeat", "both", "large", "spin")) > 0.4


def test_code_that_is_gone_before_it_is_read_is_counted_and_not_misnamed(kprof):
    running = kprof.start_record("-U", "-F", 999, "--no-inline", "--", "node", SCENES, 0.3, "split",
                                 "stopParent", "members")
    wait_for(lambda: "large" in running.stderr)
    child = Path("/proc", run("pgrep", "-P", running.pid).stdout.strip())
    wait_for(lambda: ") Z " in (child / "stat").read_text()
             and len(list((child / "task").iterdir())) == 1, "every thread to end")
    result = running.stop(signal.SIGCONT)
    result.stdout = result.stdout.replace("ready\n", "")
    assert result.stats["causes"]["node_unreadable"] and "--perf-basic-prof" not in result.stderr
    # What was read while it lived still names the later samples.
    assert result.folded.count(*frames("main", "repeat")) > 0.5 * result.folded.total
    assert result.folded.count(*frames("large")) < 0.5 * result.folded.count(*frames("repeat"))


def test_unknown_build_gets_native_frames_and_advice(kprof, tidily, tmp_path):
    """Its file is made to say that it has compressed pointers, which V8 itself never reads."""
    root = tmp_path / "node"
    real = Path(tool("node")).resolve()
    library = re.search(r"/\S*/libnode\.so\S*", run("ldd", real).stdout)
    source = Path(library[0]) if library else real
    symbol = re.search(r"(?m)^(\w+) . v8dbg_class_Map__instance_type__uint16_t",
                       run("nm", "-D", source).stdout)
    root.mkdir()
    shutil.copy(real, root / "node")
    changed = root / (source.name if library else "node")
    shutil.copy(source, changed)
    section = re.search(r"\.data +PROGBITS +(\w+) (\w+)", run("readelf", "-SW", source).stdout)
    with open(changed, "r+b") as file:
        file.seek(int(symbol[1], 16) - int(section[1], 16) + int(section[2], 16))
        file.write(struct.pack("i", 8))

    def record(node, *flags):
        return kprof.record("-F", 199, "-U", "--no-inline", "--", *tidily, "env",
                            f"LD_LIBRARY_PATH={node.parent}", node, *flags,
                            WORKLOADS / "jit/hot.js", 300)

    unread = record(root / "node")
    assert not unread.stdout.count("(hot.js)")
    Advice("use a usual build of Node 18, 20, 22 or 24 to 26").given_for("node_unsupported", unread)
    Advice("start node with --perf-basic-prof").given_for("node_no_map", unread)
    assert "hot.js:2" in record(root / "node", "--perf-basic-prof").stdout
    assert "inner (hot.js)" in record(real).stdout
