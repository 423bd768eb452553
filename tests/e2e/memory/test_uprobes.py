"""Who gets uprobes and for how long, and --max-overhead."""

import contextlib
import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from harness import wait_for
from harness.advice import Advice
from harness.allocators import UNLIMITED, build_with, private_env, private_libraries, release


def is_probed(pid, library="libc.so.6"):
    """Whether the library's code in that process differs from the file."""
    for line in Path(f"/proc/{pid}/maps").read_text().splitlines():
        span, modes, offset, *_, path = line.split()
        if "x" in modes and path.endswith(library):
            start, end = (int(number, 16) for number in span.split("-"))
            with open(f"/proc/{pid}/mem", "rb") as memory, open(path, "rb") as file:
                return (os.pread(memory.fileno(), end - start, start)
                        != os.pread(file.fileno(), end - start, int(offset, 16)))
    raise AssertionError(f"{pid} does not map {library}")


def read_all(paths):
    """The text of those files of /proc that are still there."""
    for path in paths:
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            yield path.read_text()


def wait_until_attached(running, pid):
    """Until kprof has a pidfd of the process, and its thread for uprobes is then idle."""
    proc = Path(f"/proc/{running.pid}")
    thread = next(task for task in (proc / "task").iterdir()
                  if "kprof-uprobes\n" in read_all([task / "comm"]))
    wait_for(lambda: any(f"\nPid:\t{pid}\n" in text
                         for text in read_all((proc / "fdinfo").iterdir())),
             "kprof to know the process")
    wait_for(lambda: "poll" in (thread / "wchan").read_text(), "kprof to attach")


def start_waiting(spawn, *argv):
    return spawn(*argv, ready="ready", stdin=subprocess.PIPE, env=private_env())


def test_only_the_target_is_probed_and_kill_9_leaves_nothing(kprof, spawn):
    program = build_with("glibc", "heap/forms.c")
    target, bystander = (start_waiting(spawn, program, "wait") for _ in range(2))
    running = kprof.start_record("-p", target.pid, "--leaks")
    wait_for(lambda: is_probed(target.pid), "the probes")
    assert not is_probed(bystander.pid)
    running.stop(signal.SIGKILL, status=-signal.SIGKILL)
    wait_for(lambda: not is_probed(target.pid), "the probes to go")
    release(target)
    assert target.wait() == 0


def test_cgroup_is_probed(kprof, spawn, cgroup):
    target = start_waiting(spawn, build_with("musl", "heap/forms.c"), "wait")
    running = kprof.start_record("--cgroup", cgroup.path, "--alloc", "-c", 1, *UNLIMITED)
    cgroup.add(target.pid)
    wait_until_attached(running, target.pid)
    release(target)
    target.wait()
    assert running.stop().folded.count("by_calloc") == 35000


def test_container_is_probed_from_outside_and_inside(kprof, spawn, tmp_path):
    (tmp_path / "root").mkdir()
    shutil.copy(build_with("musl-static", "heap/forms.c"), tmp_path / "root/forms")
    unshare = ("unshare", "--pid", "--mount", "--fork")
    target = start_waiting(spawn, *unshare, "--root", tmp_path / "root", "/forms", "wait")
    running = kprof.start_record("-p", target.pid, "--leaks", "-c", 1, *UNLIMITED)
    release(target)
    assert running.wait().folded.count("leaks_realloc") == 350000
    inside = kprof.record("--leaks", "-c", 1, *UNLIMITED, "--", tmp_path / "root/forms",
                          prefix=unshare)
    assert inside.folded.count("leaks_realloc") == 350000


def test_process_without_its_first_thread_has_no_false_leaks(kprof, spawn):
    target = start_waiting(spawn, build_with("musl", "heap/leaderless.c"))
    running = kprof.start_record("-p", target.pid, "--leaks", "-c", 1)
    release(target)
    assert target.stdout.readline() == "ready\n"
    thread, = {int(tid) for tid in os.listdir(f"/proc/{target.pid}/task")} - {target.pid}
    wait_for(lambda: not is_probed(thread, "ld-musl.so"), "kprof to give the process up")
    release(target)
    result = running.wait()
    assert result.stats["samples"] >= 5 and not result.folded.total
    assert "a process whose first thread has ended" in result.stderr


def test_children_and_later_libraries_are_probed(kprof, spawn):
    library, = private_libraries().glob("libmimalloc.so.?")
    target = start_waiting(spawn, build_with("glibc", "heap/late.c"), library)
    running = kprof.start_record("-p", target.pid, "--leaks", "-c", 1, *UNLIMITED)
    release(target)
    assert target.stdout.readline() == "ready\n"
    child, = Path(f"/proc/{target.pid}/task/{target.pid}/children").read_text().split()
    wait_until_attached(running, child)
    release(target)
    assert "ready\n" in target.stdout
    wait_for(lambda: is_probed(target.pid, library.name), "probes in the new library")
    wait_until_attached(running, target.pid)
    release(target)
    result = running.wait()
    assert (result.folded.count("in_child"), result.folded.count("in_library")) == (5000, 15000)
    assert result.stats["causes"]["probe_late"] == 2


def test_program_behind_a_shell_is_probed_from_its_start(kprof):
    program = build_with("jemalloc-static", "heap/forms.c")
    result = kprof.record("--alloc", "-c", 1, *UNLIMITED, "--", "sh", "-c",
                          f"exec env A=b {program} >/dev/null", env=private_env())
    assert result.folded.count("by_malloc") == 80
    assert not result.stats["causes"]["probe_late"]


def record_steady(kprof, blocks, turns, *options, mode="plain", **more):
    return kprof.record(*options, "--", build_with("glibc", "heap/steady.c"), blocks, turns, mode,
                        env=private_env(), **more)


def test_totals_allow_for_the_gaps_and_the_slowdown(kprof):
    blocks = 150_000
    result = record_steady(kprof, blocks, 4000, "--alloc", "--max-overhead", 4, mode="spin")
    stats = result.stats
    assert stats["probe_off_seconds"] > 0 and stats["probe_hits"] < blocks * 0.8
    assert result.folded.count("allocates") == pytest.approx(blocks * 100, rel=0.3)
    assert "they were off for" in result.stderr and "slowed it by about" in result.stderr


def test_tight_loop_is_called_rough(kprof):
    result = record_steady(kprof, 40_000_000, 0, "--alloc", "--max-overhead", 20, "-o", "a.pb.zst")
    assert result.stats["probe_off_seconds"] > 0
    assert "In all: alloc unknown." in result.stderr
    assert kprof("report", "-f", "table", "a.pb.zst").stdout.startswith("Total: unknown")
    limit, = Advice("to count every call, add --max-overhead {}").given_for("probe_scale_rough",
                                                                            result)
    followed = record_steady(kprof, 100_000, 0, "--alloc", "--max-overhead", limit)
    assert followed.stats["probe_hits"] >= 100_000 and not followed.stats["probe_off_seconds"]
    assert followed.folded.count("allocates") == pytest.approx(100_000 * 100, rel=0.1)


def test_leaks_stop_at_the_limit_and_name_one_that_does(kprof):
    stopped = record_steady(kprof, 100_000, 500, "--leaks", "--max-overhead", 1, status=1)
    assert not stopped.stdout
    limit, = Advice("raise the limit with --max-overhead {}").taken_from(stopped.stderr)
    followed = record_steady(kprof, 100_000, 500, "--leaks", "--max-overhead", limit)
    assert followed.stats["samples"] and not followed.folded.count("allocates")
