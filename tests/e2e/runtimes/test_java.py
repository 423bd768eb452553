"""Debian's JVM, read with no flag. tests/runtimes has the other releases and collectors."""

import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from harness import run
from harness.runtimes.java import (MIXED, Jdk, check_levels, check_parked, check_timers,
                                   check_unloading, classes)

JDK = Jdk.debian()


def test_parked_threads_have_the_frames_that_jstack_prints(kprof, spawn):
    stacks = check_parked(kprof, spawn, JDK)
    assert re.search(r"Parked.throughC .*;Java_Parked_throughC.*;call_back.*;call_stub \(stub\);"
                     r"Parked.fromC ", ";".join(stacks["through-the-native-interface"]))


@pytest.mark.parametrize("flags", [[], ["-XX:TieredStopAtLevel=3"], MIXED],
                         ids=["c2", "c1", "mixed"])
def test_no_frame_is_skipped_wherever_a_thread_is_stopped(kprof, flags):
    result = kprof.record_promptly("-F", 999, "-U", "--",
                                   *JDK.command(*flags, "Calls", "levels", 0.6))
    assert check_levels(result.folded).count(re.compile(r"\.level3 "), re.compile(r"\(stub\)"))


def test_no_frame_is_skipped_in_a_walk_of_copies(kprof, spawn):
    target = spawn(*JDK.command(*MIXED, "Calls", "levels", 100, "ready"), ready="ready")
    result = kprof.record_pid(target.pid, "-U", "--unwind", "copy")
    assert check_levels(result.folded).total and not result.stats["walked_samples"]


def test_stack_beyond_any_copy_is_walked_in_bpf(kprof):
    result = kprof.record_promptly("-F", 299, "-U", "--", *JDK.command("Calls", "deep", 1))
    whole = check_levels(result.folded, whole_share=0.9)
    assert {stack.count("Calls.descend (Calls.java)") for stack in whole.stacks} == {601}
    assert result.stats["walked_samples"] > 0.8 * whole.total


def test_shares_of_inlined_methods_are_those_of_the_programs_timers(kprof):
    assert check_timers(kprof, JDK, 1) < 0.07


@pytest.mark.parametrize("flags", [["-Xint"], ["-Xbatch"]], ids=["interpreted", "compiled"])
def test_unloaded_class_never_lends_its_name(kprof, flags):
    check_unloading(kprof, JDK, 0.8, *flags)


def copy_of_jdk(folder, change):
    """A JDK that any user can run, whose libjvm.so has been through change(path)."""
    run("cp", "-rs", JDK.home, folder / "jdk")
    for name in "bin/java", "lib/libjli.so", "lib/server/libjvm.so":
        (folder / "jdk" / name).unlink()
        shutil.copy(JDK.home / name, folder / "jdk" / name)
    change(folder / "jdk/lib/server/libjvm.so")
    return folder / "jdk/bin/java"


def test_stripped_jvm_of_another_user_in_a_container_is_read(kprof, spawn, public_dir):
    java = copy_of_jdk(public_dir, lambda path: run("strip", path))
    shutil.copytree(classes(), public_dir / "classes")
    target = spawn("unshare", "--pid", "--mount-proc", "--fork", "setpriv", "--reuid=65534",
                   "--regid=65534", "--clear-groups", java, "-XX:-UsePerfData",
                   "-XX:+DisableAttachMechanism", "-cp", "classes", "Calls", "levels", 100, "ready",
                   cwd=public_dir, ready="ready")
    folded = kprof.record_pid(int(run("pgrep", "-P", target.pid).stdout), "-U", "--threads").folded
    assert {stack[1].partition("/")[0] for stack in check_levels(folded).stacks} == {"main"}


def test_jvm_that_cannot_be_read_is_asked_for_its_map(kprof, tidily, public_dir):
    def rename_a_member(path):
        path.write_bytes(path.read_bytes().replace(b"_orig_pc_offset\0", b"_orig_pc_offsex\0"))

    java = copy_of_jdk(public_dir, rename_a_member)
    result = kprof.record("-F", 199, "-U", "--", *tidily, java, "-cp", classes(),
                          "Calls", "levels", 1)
    assert result.stats["causes"]["jvm_unsupported"]
    assert result.folded.count(re.compile(r"Calls\.level1\(int\)_\[j\]"))


def end_unseen(running, target):
    """Has the JVM run new code and end, while kprof is stopped."""
    running.process.send_signal(signal.SIGSTOP)
    target.stdin.write("timed\n")
    target.stdin.close()
    target.wait()
    running.process.send_signal(signal.SIGCONT)
    return running.wait()


def test_jvm_that_ends_before_its_new_code_is_read_says_so(kprof, spawn, tidily):
    target = spawn(*tidily, *JDK.command("Calls", "stdin", 0.2, "ready"),
                   stdin=subprocess.PIPE, ready="ready")
    Path(f"/tmp/perf-{target.pid}.map").write_text("10000 7fffffff0000 long gone\n")
    running = kprof.start_record("-p", target.pid, "-F", 999, "-U")
    for _ in range(3):
        target.stdin.write("levels\n")
        target.stdin.flush()
        target.stdout.readline()
    result = end_unseen(running, target)
    assert result.folded.count("Calls.level1 (Calls.java)")
    assert not result.folded.count(re.compile(r"Calls\.churn|long gone"))
    assert result.stats["causes"]["jvm_code_gone"]
    assert not Path(f"/tmp/.java_pid{target.pid}").exists()


def test_stack_that_is_walked_after_its_jvm_has_ended_is_marked(kprof, spawn):
    target = spawn(*JDK.command("Calls", "stdin", 0.1, "ready"), stdin=subprocess.PIPE,
                   ready="ready")
    running = kprof.start_record("-p", target.pid, "-F", 999, "-U", "--unwind", "copy")
    print("levels", file=target.stdin, flush=True)
    target.stdout.readline()
    result = end_unseen(running, target)
    assert result.folded.count("[truncated]") >= result.stats["causes"]["runtime_frame"] > 20


def test_table_of_waits_marks_the_jvms_own_threads(kprof, spawn):
    target = spawn(*JDK.command("-XX:+UseG1GC", "Calls", "stdin", 0.1, "ready"),
                   stdin=subprocess.PIPE, ready="ready")
    summary = kprof("-p", target.pid, "--wall", "-d", 0.2, "-o", "run.pb.zst").stderr
    table = kprof("report", "run.pb.zst", "-f", "table", "-n", 50).stdout
    assert re.search(r" \[GC\] +\S*futex", table)
    assert re.search(r" \[JIT compiler\] +\S*futex", table)
    assert "JLI_Launch" not in table and "unnamed frames in java" not in summary
