"""Causes in runtimes and mappings that only an awkward program or moment brings about."""

import shutil
import signal
import subprocess

import pytest

from harness import WORKLOADS, build_workload, wait_for_cpu
from harness.causes import DESCRIPTIONS

AWKWARD = ("/usr/bin/python3", "-I", WORKLOADS / "python/awkward.py")


@pytest.mark.parametrize("scene, cause", [
    ("wide", "interp_too_deep"), ("lengthy", "interp_no_line"), ("unreadable", "interp_unreadable"),
])
def test_python_that_is_read_only_in_part_is_counted(kprof, spawn, scene, cause):
    target = spawn(*AWKWARD, scene, ready="ready", stdin=subprocess.PIPE)
    running = kprof.start_record("-p", target.pid, "-F", 99, "-U", "--lines")
    wait_for_cpu(target.pid, 0.6)
    # The process is gone by the time that kprof reads its last samples.
    running.process.send_signal(signal.SIGSTOP)
    target.stdin.close()
    assert target.wait() == 0
    running.process.send_signal(signal.SIGCONT)
    assert running.wait().stats["causes"][cause] >= 5


def test_samples_from_before_python_was_found_are_counted(kprof, spawn):
    target = spawn("sh", "-c", 'echo ready; read line; exec "$@"', "sh", *AWKWARD, "spin",
                   ready="ready", stdin=subprocess.PIPE)
    running = kprof.start_record("-p", target.pid, "-F", 99, "-U")
    running.process.send_signal(signal.SIGSTOP)
    print(file=target.stdin, flush=True)
    wait_for_cpu(target.pid, 0.3)
    running.process.send_signal(signal.SIGCONT)
    assert running.stop().stats["causes"]["interp_not_ready"] >= 5


def test_address_outside_every_mapping_says_so(kprof, spawn):
    result = kprof("symbolize", "-p", spawn("sleep", 600).pid, "10")
    assert "??" in result.stdout and DESCRIPTIONS["no_mapping"] in result.stderr


def test_jvm_that_does_not_answer_says_so(kprof, spawn, tmp_path):
    target = spawn(shutil.copy(build_workload("jit/impostor.c"), tmp_path / "libjvm.so"),
                   stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    result = kprof("symbolize", "-p", target.pid, target.stdout.readline().split()[1])
    assert DESCRIPTIONS["jvm_attach_failed"] in result.stderr
