"""--off-cpu and --wall. The workloads time themselves, so a crowded machine changes no result."""

import os
import re
import signal
import subprocess
import time
from collections import Counter
from pathlib import Path

import pytest
from pytest import approx

from harness import Folded, build_workload, run, wait_for
from harness.descriptors import dump_map
from harness.fleet import Store
from harness.kprof import REAL_TIME

RUNNABLE = "[waiting for CPU]"
KERNEL_SLEEP = re.compile(r"nanosleep_\[k\]")


def own_times(result):
    times = Counter()
    for name, us in re.findall(r"^time (\w+) (\d+)$", result.stderr, re.M):
        times[name] += int(us)
    return dict(times)


@pytest.fixture
def deadlocked(spawn):
    target = spawn(build_workload("waits/deadlock.c"), ready="ready")

    def hangs():
        tasks = list(Path(f"/proc/{target.pid}/task").iterdir())
        return (len(tasks) == 3 and all("futex" in (task / "wchan").read_text() for task in tasks)
                and {(task / "comm").read_text() for task in tasks} >= {"first\n", "second\n"})

    # Twice, since a thread that waits at the barrier looks the same.
    for _ in range(2):
        wait_for(hangs, "the deadlock")
        time.sleep(0.05)
    return target


def test_computing_locking_and_sleeping_are_each_within_five_percent(kprof):
    result = kprof.record("--wall", "--rings", 2, "--", *REAL_TIME,
                          build_workload("waits/split.c"), 2)
    times = own_times(result)
    total = sum(times.values())
    for function in ("compute", "contend", "rest"):
        assert result.folded.count("main", function) == approx(times[function], abs=0.05 * total)
    for function in ("contend", "rest"):
        assert result.folded.count("main", function) == approx(times[function], rel=0.1)
    assert result.folded.count("contend", re.compile("pthread_mutex_lock")) > times["contend"] / 3
    assert result.stats["samples"] + result.stats["lost"] == result.stats["taken"]


def test_off_cpu_leaves_running_out_and_tells_runnable_from_blocked(kprof, spawn):
    cpu = min(os.sched_getaffinity(0))
    spawn("taskset", "-c", cpu, build_workload("hot.c"), ready="ready")
    result = kprof.record("--off-cpu", "--", "taskset", "-c", cpu,
                          build_workload("waits/split.c"), 1)
    computing = result.folded.through("main", "compute")
    resting = result.folded.through("main", "rest")
    running_us = result.stats["target_cpu_seconds"] * 1e6
    assert computing.total == approx(own_times(result)["compute"] - running_us, abs=running_us / 2)
    assert computing.self_share(RUNNABLE) > 0.95
    assert resting.where(lambda stack: stack[-1] != RUNNABLE).share(KERNEL_SLEEP) > 0.95
    assert not [frame for frame in result.folded.frames if "bpf_" in frame or "traceiter" in frame]


@pytest.mark.parametrize("mode", ["--off-cpu", "--wall"])
def test_deadlock_from_before_the_run_shows_where_each_thread_hangs(kprof, deadlocked, mode):
    result = kprof.record(mode, "--threads", "-p", deadlocked.pid, "-d", "0.5")
    length_us = result.stats["seconds"] * 1e6
    locking = re.compile("pthread_mutex_lock")
    for frames in (("first", "take_a_then_b", locking), ("second", "take_b_then_a", locking),
                   ("main", re.compile("pthread_.*join"))):
        hanging_us = result.folded.count(*frames, re.compile(r"futex.*_\[k\]"))
        assert hanging_us == approx(length_us, rel=0.1)
    assert result.stats["complete_stacks"] == result.stats["samples"] == 3


def test_deadlock_during_the_run_has_a_whole_stack_however_large(kprof):
    folded = kprof.record("--off-cpu", "-d", 0.5, "--", *REAL_TIME,
                          build_workload("waits/deadlock.c")).folded
    assert folded.through("take_b_then_a").share("start_thread", "second") > 0.5


def test_a_sleep_has_one_leaf_whether_it_began_before_the_run_or_in_it(kprof, spawn):
    def blocked_leaves(*target):
        folded = kprof.record("--wall", *target).folded.through(KERNEL_SLEEP)
        return {stack[-2 if stack[-1] == RUNNABLE else -1]
                for stack, time_us in folded.stacks.items() if time_us > 100_000}

    wchan = Path(f"/proc/{spawn('sleep', 100).pid}/wchan")
    wait_for(lambda: "nanosleep" in wchan.read_text(), "the sleep")
    assert blocked_leaves("-p", wchan.parent.name, "-d", 0.3) == {f"{wchan.read_text()}_[k]"}
    assert blocked_leaves("--", "sleep", 0.3) == {f"{wchan.read_text()}_[k]"}


def test_a_new_thread_s_wait_for_its_first_turn_counts(kprof):
    result = kprof.record("--off-cpu", "--", "chrt", "--fifo", 1, "taskset", "-c",
                          max(os.sched_getaffinity(0)), build_workload("waits/edges.c"), "new")
    assert result.folded.stacks["edges", RUNNABLE] == \
        approx(own_times(result)["first_turn"], rel=0.2)


def test_a_wait_inside_exit_counts(kprof):
    result = kprof.record("--off-cpu", "--", *REAL_TIME, build_workload("waits/edges.c"), "exit")
    assert result.folded.count("leaving", "do_exit_[k]") == \
        approx(own_times(result)["exit"], rel=0.3)


def test_threads_that_exec_or_end_in_kprof_s_own_pid_namespace_leave_no_timer(kprof):
    script = """import os, threading, time
for _ in range(5):
    (thread := threading.Thread(target=time.sleep, args=[0.01])).start()
    thread.join()
def become_sleep():
    time.sleep(0.01)
    os.execvp("sh", ["sh", "-c", "echo >ready; exec sleep 100"])
threading.Thread(target=become_sleep).start()"""
    outer = kprof.start("--off-cpu", "--", "/usr/bin/python3", "-c", script,
                        prefix=["unshare", "--pid", "--fork", "--mount-proc"])
    wait_for((kprof.folder / "ready").exists, "the exec")
    pid = int(run("pgrep", "-P", outer.pid).stdout)
    for name in ("waits", "nested_tids"):
        wait_for(lambda: dump_map(pid, name).count('"key"') == 1, f"one entry in {name}", 10)


def test_a_thread_that_execs_leaves_no_timer_behind(kprof, spawn):
    script = """import os, sys, threading
def become_sleep():
    print("ready", flush=True)
    sys.stdin.read()
    os.execvp("sleep", ["sleep", "100"])
threading.Thread(target=become_sleep).start()"""
    target = spawn("/usr/bin/python3", "-c", script, ready="ready", stdin=subprocess.PIPE)
    running = kprof.start_record("--off-cpu", "-p", target.pid)

    def timed():
        return set(map(int, re.findall(r'"key": (\d+)', dump_map(running.pid, "waits"))))

    wait_for(lambda: len(timed()) == 2, "both threads to be timed")
    target.stdin.close()
    wait_for(lambda: "nanosleep" in Path(f"/proc/{target.pid}/wchan").read_text(), "the exec")
    assert timed() == {target.pid}


def test_waits_of_threads_that_end_at_a_full_ring_are_counted_as_left_out(kprof, spawn):
    script = """import sys, threading, time
def nap():
    while True:
        time.sleep(0.003)
for _ in range(64):
    threading.Thread(target=nap, daemon=True).start()
print("ready", flush=True)
sys.stdin.read()"""
    target = spawn("/usr/bin/python3", "-c", script, ready="ready", stdin=subprocess.PIPE)
    running = kprof.start_record("--off-cpu", "-F", 50, "-p", target.pid)

    def lost():
        return sum(map(int, re.findall(r'"ring_full": (\d+)', dump_map(running.pid, "counters"))))

    running.process.send_signal(signal.SIGSTOP)
    wait_for(lambda: lost() > 200, "the ring to fill")
    target.stdin.close()
    target.wait()
    running.process.send_signal(signal.SIGCONT)
    assert running.wait().stats["causes"]["wait_without_stack"] >= 32


def test_waits_of_a_cgroup_and_of_one_thread(kprof, deadlocked, cgroup):
    tid = next(task.name for task in Path(f"/proc/{deadlocked.pid}/task").iterdir()
               if (task / "comm").read_text() == "second\n")
    assert kprof.record("--off-cpu", "-t", tid, "-d", "0.2").folded.share("take_b_then_a") == 1
    cgroup.child("inner").add(deadlocked.pid)
    folded = kprof.record("--off-cpu", "--cgroup", cgroup.path, "-d", "0.2").folded
    assert folded.share("take_b_then_a") == approx(1 / 3, abs=0.01)


def test_a_wait_keeps_its_stack_from_one_profile_to_the_next(kprof, deadlocked, tmp_path):
    store = tmp_path / "store"
    agent = kprof.start("agent", "--off-cpu", "-p", deadlocked.pid, "--store", store,
                        "--interval", "1s")
    wait_for(lambda: len(list(store.rglob("*.pb.zst"))) >= 2, "two intervals")
    agent.stop()
    recordings = Store(store).files
    assert len(recordings) >= 3
    # The last interval is cut short by the stop, and may be too short to hold a wait.
    for recording in recordings[:-1]:
        folded = Folded(kprof.run("report", recording).stdout)
        assert folded.total == approx(3 * Store.read(recording).duration_ns / 1000, rel=0.25)
        assert folded.share("take_a_then_b") == approx(1 / 3, abs=0.01)


def test_rapid_switching_is_walked_in_part_and_weighted_without_bias(kprof):
    cpu = max(os.sched_getaffinity(0))
    # Real-time, or a few long preemptions would be most of what is measured. One that still comes
    # in a walked wait stands for hundreds, but only within its process: hence eight of them.
    result = kprof.record("--wall", "--", "chrt", "--fifo", 1, "taskset", "-c", cpu, "sh", "-c",
                          'for i in 1 2 3 4 5 6 7 8; do "$0" 0.25; done',
                          build_workload("waits/chatter.c"))
    folded = result.folded.through("chatter", "main")
    times = own_times(result)
    total = sum(times.values())
    requests = sum(map(int, re.findall(r"^requests (\d+)$", result.stderr, re.M)))
    assert result.stats["samples"] < requests / 3
    assert folded.total == approx(total, rel=0.1)
    assert folded.count("nap") == approx(times["nap"], rel=0.05)
    # Weighting by count would give the quick ones three quarters.
    for function in ("ask_slow", "ask_quick"):
        assert folded.count(function) == approx(times[function], abs=0.15 * total)


def test_waits_do_not_go_with_cpus(kprof):
    result = kprof.run("--wall", "-C", 0, "--", "true", status=2)
    assert "-C" in result.stderr and result.stderr.count("\n") == 1
