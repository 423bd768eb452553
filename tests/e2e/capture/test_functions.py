"""-e uprobe:, on programs and libraries that only these tests map."""

import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from pytest import approx

from harness import build_workload, run, wait_for
from harness.advice import Advice
from harness.probes import assert_only_slow_naps, assert_steps_are_exact

EXACT = ("--max-overhead", 10000)


@pytest.fixture
def calls(tmp_path):
    return shutil.copy(build_workload("probes/calls.c"), tmp_path)


@pytest.mark.parametrize("flags", [(), ("-fno-omit-frame-pointer",
                                        "-fno-asynchronous-unwind-tables", "-g0")], ids=len)
def test_every_call_is_counted_under_its_caller(kprof, flags):
    program = build_workload("probes/calls.c", *flags)
    assert_steps_are_exact(kprof("-e", "uprobe:step", *EXACT, "--", program, 25).folded, 25)


def test_a_period_scales_and_keeps_no_step_with_the_calls(kprof, calls):
    result = kprof.record("-e", f"uprobe:{calls}:step", "-c", 4, *EXACT, "--", calls, 400)
    assert result.folded.total == approx(1600, abs=32) and result.stats["samples"] < 420
    assert result.folded.share("once") == approx(0.25, abs=0.1)


def test_a_mistyped_function_or_file_is_refused(kprof, calls):
    _, _, name = Advice("{} has no function {}: did you mean {}?").taken_from(
        kprof("-e", "uprobe:thrise", "--", calls, status=1).stderr)
    assert kprof("-e", f"uprobe:calls:{name}", *EXACT, "--", calls, 7).folded.total == 7
    assert "no program or library" in kprof("-e", "uprobe:libno:step", "--", calls, status=1).stderr
    assert "only chooses" in kprof("-e", "uprobe:libc:strlen", "--", calls, status=1).stderr


def test_python_frames_lead_to_a_library_function(kprof, tmp_path):
    library = shutil.copy(next(Path("/usr/lib").glob("*/libz.so.1")), tmp_path)
    (tmp_path / "sums.py").write_text("import time, zlib\ndef check(): zlib.adler32(b'x')\n"
                                      "open(0).read(); time.sleep(0.3)\n"
                                      "for _ in range(40): check()\n")
    running = kprof.start_record("-e", f"uprobe:{library}:adler32", *EXACT, "--",
                                 "/usr/bin/python3", "sums.py", stdin=subprocess.PIPE,
                                 env={"LD_LIBRARY_PATH": str(tmp_path)})
    running.wait_for_interpreter()
    running.process.stdin.close()
    folded = running.wait().folded
    assert folded.ending("adler32").count("<module> (sums.py)", "check (sums.py)") == 40


def test_go_calls_count_once_while_the_stack_grows_and_are_not_timed(kprof):
    program = build_workload("probes/grows.go", "-ldflags=-s")
    probe = ("-e", "uprobe:main.descend", *EXACT)
    folded = kprof(*probe, "--", program).folded
    assert folded.ending("main.descend").count("runtime.goexit", "main.main.func1") == 200
    assert len(folded.stacks) == 200
    assert "Go moves" in kprof(*probe, "--slower-than", "1ms", "--", program, status=1).stderr


def test_only_slow_calls_are_shown(kprof, calls):
    result = kprof("-e", "uprobe:nap", "--slower-than", "90ms", "--", calls, 0, "naps")
    assert_only_slow_naps(result.folded, result.stderr, "nap")


def test_exceptions_pass_a_timed_function(kprof):
    result = kprof.record("-e", "uprobe:shop::Cart::total", "--slower-than", "25ms", "--",
                          build_workload("probes/throws.cc"))
    assert result.folded.ending("main", "shop::Cart::total").total >= 90_000
    assert result.stats["samples"] == result.stats["causes"]["call_not_timed"] == 3


def test_a_function_that_ends_in_a_jump_is_timed_only_without_exceptions(kprof):
    probe = ("-e", "uprobe:doze", "--slower-than", "15ms", "--")
    result = kprof.record(*probe, build_workload("probes/tail.c"))
    assert result.folded.ending("main", "doze").count("_start") >= 100_000
    assert result.stats["samples"] == 5
    linked = build_workload("probes/tail.c", "-Wl,--no-as-needed", "-lstdc++")
    assert "would end the program" in kprof(*probe, linked, status=1).stderr
    loaded = kprof.record(*probe, build_workload("probes/tail.c"), "libstdc++.so.6")
    assert loaded.stats["causes"]["probe_refused"] and loaded.stats["samples"] < 5


def test_no_breakpoint_is_left_after_kill_9(kprof, spawn, tmp_path):
    program = shutil.copy(build_workload("hot.c", "-no-pie"), tmp_path)
    target = spawn(program, ready="ready")
    target.send_signal(signal.SIGSTOP)
    address = int(re.search(r"(\w+) [tT] hot$", run("nm", program).stdout, re.M)[1], 16)

    def code():
        with open(f"/proc/{target.pid}/mem", "rb", buffering=0) as memory:
            memory.seek(address)
            return memory.read(16)

    original = code()
    running = kprof.start_record("-e", "uprobe:hot", "-p", target.pid)
    wait_for(lambda: code() != original, "the breakpoint")
    running.stop(signal.SIGKILL, status=-signal.SIGKILL)
    wait_for(lambda: code() == original, "the breakpoint to go")


def test_timing_that_costs_too_much_stops_the_run(kprof, calls):
    probe = ("-e", "uprobe:step", "--slower-than", "1s")
    advice = Advice("to allow that, give --max-overhead {}")
    limit, = advice.taken_from(kprof(*probe, "--max-overhead", 1, "--", calls, 10**8,
                                     status=1).stderr)
    assert int(limit) > 100
    assert not advice.is_in(kprof(*probe, "--max-overhead", limit, "-d", "0.4", "--", calls,
                                  10**8).stderr)
