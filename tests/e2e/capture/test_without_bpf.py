"""The capture by plain perf events: the tests of the other that it must pass too, and its own."""

import re
import secrets
import shutil
import subprocess

import pytest

from e2e.capture.test_capture import (  # noqa: F401
    tasks, test_pids_are_those_of_kprofs_own_namespace,
    test_threads_are_sampled_under_the_names_they_had)
from e2e.capture.test_clock import (  # noqa: F401
    test_work_in_step_with_the_clock_shows_each_of_its_phases)
from e2e.capture.test_descendants import (  # noqa: F401
    test_a_descendant_that_forks_during_set_up_is_followed,
    test_an_idle_parent_gives_its_workers_stacks_and_their_cpu_time,
    test_no_children_leaves_running_descendants_out)
from e2e.capture.test_events import (  # noqa: F401
    test_an_event_at_a_rate_is_weighted_by_its_events,
    test_page_faults_give_the_known_count_while_others_fault_too)
from e2e.capture.test_record import (  # noqa: F401
    test_dd_shows_its_kernel_stack, test_known_split_is_reported_and_agrees_with_perf,
    test_later_children_are_followed_and_named_after_their_end,
    test_samples_kept_and_lost_add_up_while_the_reader_is_stopped,
    test_shell_loop_shows_its_short_programs, test_thread_cgroup_and_cpu_narrow_the_target)
from e2e.names.test_names_in_files import (  # noqa: F401
    test_container_has_its_own_file_and_debug_file, test_each_sample_has_the_name_of_its_time,
    test_names_are_of_the_binary_that_runs)
from e2e.stacks.test_unwind import test_other_kinds_of_program_are_whole  # noqa: F401
from harness import KPROF, WORKLOADS, build_workload, run, tool, wait_for_cpu
from harness.advice import Advice
from harness.causes import parse_stats
from harness.kprof import Result

AS_NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]


@pytest.fixture
def kprof(kprof):
    kprof.capture = "perf"
    return kprof


@pytest.fixture
def nobody(public_dir):
    """Runs kprof as a user without privileges, with no option but --stats."""
    program = shutil.copy(KPROF, public_dir)

    def record(*args, status=0):
        stats = public_dir / "stats.json"
        done = run(*AS_NOBODY, program, "--stats", stats, *args, cwd=public_dir, status=status,
                   env={"HOME": str(public_dir), "PATH": "/usr/bin:/bin"})
        return Result(done.returncode, done.stdout, done.stderr,
                      parse_stats(stats.read_text()) if stats.exists() else None)

    return record


def test_user_profiles_a_command_and_hears_what_is_left_out(nobody, public_dir):
    result = nobody("--", shutil.copy(build_workload("capture/split.c"), public_dir), 0.8)
    for name, share in {"sixty": 0.6, "thirty": 0.3, "ten": 0.1}.items():
        assert result.folded.share("_start", "main", name) == pytest.approx(share, abs=0.07)
    assert re.search("^Sampling without BPF: time in the kernel, .* left out", result.stderr, re.M)


def test_user_profiles_only_their_own_processes(kprof, nobody, spawn, public_dir):
    hot = shutil.copy(build_workload("hot.c"), public_dir)
    own, foreign = spawn(*AS_NOBODY, hot, ready="ready"), spawn(hot, ready="ready")
    assert nobody("-p", own.pid, "-F", 999, "-d", 0.3).folded.share("_start", "main", "hot") > 0.8
    Advice("which is another user's or has privileges: run kprof with sudo").taken_from(
        nobody("-p", foreign.pid, "-d", 0.1, status=1).stderr)
    assert kprof.record_pid(foreign.pid).folded.share("main", "hot") > 0.8


def test_user_is_shown_how_to_do_without_name(nobody, spawn, public_dir):
    name = "k" + secrets.token_hex(10)
    hot = shutil.copy(build_workload("hot.c"), public_dir / name)
    spawn(*AS_NOBODY, hot, ready="ready"), spawn(hot, ready="ready")
    refusal = nobody("--name", name, status=1).stderr
    Advice("program of every process: run kprof with sudo").taken_from(refusal)
    search, = Advice("or for your own that run now, use -p $(pgrep -d, -u $USER -x {})").taken_from(
        refusal)
    pids = run("pgrep", "-d,", "-u", "nobody", "-x", search).stdout.strip()
    assert nobody("-p", pids, "-F", 499, "-d", 0.2).folded.share("main", "hot") > 0.8


def test_time_in_the_kernel_is_counted_as_unseen(kprof, nobody):
    dd = ["--", "dd", "if=/dev/urandom", "of=/dev/null", "bs=1M", "count=100"]
    Advice("run kprof with sudo").given_for("kernel_unseen", nobody(*dd))
    assert not kprof.record(*dd).stats["causes"]["kernel_unseen"]


@pytest.mark.parametrize("target", [["-t"], ["--no-children", "-p"]])
def test_narrow_target_s_time_in_the_kernel_is_counted_too(nobody, spawn, target):
    dd = spawn(*AS_NOBODY, "dd", "if=/dev/urandom", "of=/dev/null", "bs=1M")
    wait_for_cpu(dd.pid, 0.05)
    assert nobody("-F", 999, "-d", 0.5, *target, dd.pid).stats["causes"]["kernel_unseen"] > 16


def test_named_thread_brings_no_children_and_hides_none(kprof, spawn):
    other = spawn(build_workload("capture/tasks.c"), "child", ready="ready", stdin=subprocess.PIPE)
    family = spawn("sh", "-c", '"$0"; true', build_workload("hot.c"), ready="ready")
    child = int(run("pgrep", "-P", family.pid).stdout)
    running = kprof.start_record("-F", 499, "--pids", "-p", family.pid,
                                 "-t", f"{other.pid},{child}")
    other.stdin.close()
    other.wait()
    folded = running.stop().folded
    assert folded.count(f"hot/{child}") and folded.count(f"tasks/{other.pid}", "main", "hot")
    assert not folded.count("heavy")


def test_threads_that_end_between_two_samples_are_counted(kprof):
    stats = kprof.record("-F", 99, "--", "sh", "-c", 'for i in $(seq 150); do "$0" 0.002; done',
                         build_workload("hot.c")).stats
    assert stats["causes"]["brief_threads"] + stats["samples"] == pytest.approx(
        99 * stats["target_cpu_seconds"], rel=0.1)


@pytest.mark.parametrize("option", ["--wall", "--off-cpu"])
def test_what_needs_bpf_is_refused(kprof, nobody, option):
    assert re.fullmatch(f"kprof: {option} needs BPF.*sudo\n",
                        nobody(option, "--", "true", status=1).stderr)
    assert "needs BPF" in kprof.record(option, "--", "true", status=1).stderr


@pytest.mark.parametrize("option", ["-K", "-econtext-switches", "-ecpu-migrations"])
def test_user_is_refused_what_lies_wholly_in_the_kernel(kprof, nobody, option):
    Advice("in the kernel, which this user may not take: run kprof with sudo").taken_from(
        nobody(option, "--", "true", status=1).stderr)
    kprof.record(option, "--", "true")


def test_user_hears_that_the_kernel_s_events_are_left_out(nobody):
    assert "events in the kernel" in nobody("-e", "page-faults", "--", "true").stderr


def test_doctor_tells_a_user_which_perf_events_open(kprof, public_dir):
    kprof.program = shutil.copy(KPROF, public_dir)
    assert re.search("^warn +perf events .* only on this user's own processes",
                     kprof("doctor", prefix=AS_NOBODY).stdout, re.M)


def test_interpreter_keeps_its_native_frames_and_says_why(kprof):
    result = kprof.record("--", "/usr/bin/python3", "-c", "for i in range(3000000): pass")
    assert result.stats["causes"]["interp_needs_bpf"] > 0.5 * result.stats["samples"]
    assert "only BPF can read" in result.stderr
    assert result.folded.share("Py_BytesMain", "_PyEval_EvalFrameDefault") > 0.5


def test_java_needs_no_bpf(kprof, spawn):
    target = spawn(tool("java"), WORKLOADS / "unwind/Busy.java", 100, "ready", ready="ready")
    wait_for_cpu(target.pid, 1)
    folded = kprof.record_pid(target.pid, "-F", 499).folded
    assert folded.share("Busy.main (Busy.java)") > 0.2 and folded.share("[truncated]") < 0.05


def test_caller_with_a_frame_pointer_is_found_from_an_epilogue(kprof):
    """There the tables point below the stack pointer, where perf copies nothing."""
    program = build_workload("capture/epilogues.c", "-fno-omit-frame-pointer")
    folded = kprof.record("-U", "--", program, 0.4).folded.through("brief")
    assert folded.total > 30 and folded.share("_start", "main", "outer", "brief") == 1


def test_threads_that_start_during_set_up_are_sampled_once(kprof, spawn):
    target = spawn(build_workload("capture/relay.c", "-pthread"), ready="ready")
    stats = kprof.record_pid(target.pid, "-U", cpu_seconds=0.6).stats
    assert 300 < stats["samples"] < 1.2 * 999 * stats["seconds"]
