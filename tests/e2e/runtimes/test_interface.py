"""Every hook of the runtime interface, through the made-up runtime of tests/toy."""

import re

import pytest

import harness.kprof
from harness import build_workload
from harness.runtimes.toy import DEPTH, KPROF_TOY, share_with, toy_stack, toy_vm

PYTHON = "/usr/bin/python3"
BUSY = "import time\nwhile time.process_time() < 0.5: pass\n"
LOADED = re.compile("loaded the BPF part of (.*) in")


@pytest.fixture
def toy(kprof, monkeypatch):
    monkeypatch.setattr(harness.kprof, "KPROF", KPROF_TOY)
    return lambda *args: kprof.record("-U", "--no-inline", *args)


def test_a_runtime_steps_over_its_frames_in_a_copy(toy):
    result = toy("--unwind", "copy", "--", toy_vm(), 0.5, 3)
    assert share_with(result.folded, toy_stack("copy", 3)) > 0.7


def test_a_runtime_steps_in_bpf_where_a_copy_is_too_short(toy):
    assert share_with(toy("--", toy_vm(), 1, DEPTH).folded, toy_stack("bpf")) > 0.7


def test_a_stack_that_enters_a_runtime_too_often_for_bpf_goes_on_in_a_copy(toy):
    stack = list(toy_stack("bpf", 30))
    stack[4:10] = toy_stack("copy", 2)[4:10]
    assert share_with(toy("--", toy_vm(), 1, 30).folded, stack) > 0.7


def test_three_side_stacks_of_one_process_are_merged(toy):
    script = ("import ctypes, sys\n"
              "def call(vm): vm.toy_start(ctypes.c_double(1), ctypes.c_long(2), False)\n"
              "call(ctypes.CDLL(sys.argv[1]))")
    library = toy_vm("-shared", "-fPIC", "-Wl,-Bsymbolic", name="libtoy.so")
    folded = toy("--", PYTHON, "-I", "-c", script, library).folded
    assert share_with(folded.through("call (<string>)", "toy_start"), toy_stack("bpf", 2)) > 0.7
    assert folded.through("work").share("<module> (<string>)", "call (<string>)", "work") > 0.7


def test_a_c_program_loads_no_part(kprof):
    assert not LOADED.search(kprof.record("-v", "--", build_workload("hot.c"), 0.1).stderr)


def loaded_before_start(stderr):
    return LOADED.findall(stderr.partition("STARTED")[0])


@pytest.mark.parametrize("way", ["program", "script", "shell"])
def test_python_part_is_loaded_before_a_python_command_starts(kprof, tmp_path, way):
    script = tmp_path / "script"
    script.write_text("#!/usr/bin/env -S python3 -S\nimport os\nos.write(2, b'STARTED')\n")
    script.chmod(0o755)
    (tmp_path / "other-name").symlink_to(PYTHON)
    command = {"program": [tmp_path / "other-name", "-S", script], "script": [script],
               "shell": ["sh", "-c", f"printf STARTED >&2; {PYTHON} -S {script}"]}[way]
    # At this rate a sample that would have it loaded is unlikely.
    assert loaded_before_start(kprof.record("-v", "-F", 1, "--", *command).stderr) == ["CPython"]


def test_python_part_is_loaded_once_when_an_unforeseen_python_appears(kprof, tmp_path):
    (tmp_path / "busy").write_text(BUSY)
    (tmp_path / "run").write_text(f"for i in 1 2; do {PYTHON} -I {tmp_path}/busy; done")
    result = kprof.record("-v", "--", "sh", tmp_path / "run")
    assert LOADED.findall(result.stderr) == ["CPython"]
    assert result.folded.share("<module> (busy)") > 0.6
