"""--no-runtime on a real interpreter, which Debian strips."""

import re

import pytest

from harness import Kprof

SCRIPT = """
import json, time

def parse():
    for _ in range(1000):
        json.loads('{"a": [1, 2, 3]}')

def count():
    return sum({n: n for n in range(20000)})

while time.process_time() < 0.5:
    parse()
    count()
"""
PLUMBING = r"\[python3\.\d+\+0x|Py_BytesMain|__libc_start_main"


@pytest.fixture(scope="module")
def kprof(tmp_path_factory):
    made = Kprof(tmp_path_factory.mktemp("plumbing"))
    (made.folder / "shop.py").write_text(SCRIPT)
    made.summary = made("-o", "run.pb.zst", "--", "/usr/bin/python3", "-I", "shop.py").stderr
    return made


@pytest.mark.parametrize("command", [("report", "-f", "table"), ("report", "-f", "tree"), ("top",),
                                     ("diff", "run.pb.zst", "-f", "table")], ids=" ".join)
def test_what_people_read_hides_the_runtime_unless_asked(kprof, command):
    def shown(*options):
        return kprof(*command, "run.pb.zst", "-n", 10000, *options).stdout

    assert not re.search(PLUMBING, shown()) and "parse (shop.py)" in shown()
    assert re.search(PLUMBING, shown("--runtime"))


@pytest.mark.parametrize("command", [("report", "-f", "folded"), ("report", "-f", "speedscope"),
                                     ("diff", "run.pb.zst", "-f", "folded")], ids=" ".join)
def test_other_formats_keep_every_frame_unless_asked(kprof, command):
    assert re.search(PLUMBING, kprof(*command, "run.pb.zst").stdout)
    assert not re.search(PLUMBING, kprof(*command, "run.pb.zst", "--no-runtime").stdout)


def test_hiding_keeps_the_total_and_goes_into_pprof_too(kprof):
    kprof("report", "run.pb.zst", "--no-runtime", "-o", "own.pb.gz")
    own = kprof("report", "own.pb.gz").folded
    assert own.stacks == kprof("report", "run.pb.zst", "--no-runtime").folded.stacks
    assert own.total == kprof("report", "run.pb.zst").folded.total


def test_the_first_row_is_a_function_of_the_program(kprof):
    assert kprof("report", "run.pb.zst", "-n", 1).stdout.splitlines()[2].endswith(".py)")


def test_annotate_and_the_table_agree_on_a_functions_own_time(kprof):
    table = kprof("report", "run.pb.zst", "-n", 1).stdout.splitlines()[2]
    _, own, _, _, name = table.split(maxsplit=4)
    assert f"; {own} in its own code" in kprof("annotate", name, "run.pb.zst").stdout


def test_callers_of_a_hidden_function_are_found(kprof):
    assert "Py_BytesMain" in kprof("report", "run.pb.zst", "--callers", "Py_RunMain").stdout


def test_the_summary_counts_the_programs_own_frames(kprof):
    assert float(re.search(r"([\d.]+)% of frames named", kprof.summary)[1]) > 98
    assert not re.search(r"python3\S*-dbg", kprof.summary)


@pytest.mark.parametrize("command, call, caller", [
    (("php", "-n", "-r", "function nap() { usleep(200000); } array_map('nap', [1]);"),
     "usleep", "nap (Command line code)"),
    (("ruby", "--disable-gems", "-e", "def ask = IO.popen('sleep .2').gets; [1].each { ask }"),
     r"IO#gets \(cfunc\)", "Object#ask (-e)"),
    (("ruby", "--disable-gems", "-e",
      "def job = Queue.new.pop; Thread.new { job }; sleep 0.2"),
     r"Thread::Queue#pop \((cfunc|<internal:thread_sync>)\)", "Object#job (-e)"),
    (("/usr/bin/python3", "-Ic", "from _thread import *; it = allocate_lock(); it.acquire()\n"
      "def job(): it.acquire(timeout=.2)\njob()"),
     "(PyThread_acquire_lock_timed|_PyParkingLot_Park)", "job (<string>)"),
], ids=["php", "ruby", "queue", "python"])
def test_a_wait_is_named_in_the_language_s_terms_and_by_its_caller(kprof, command, call, caller):
    table = kprof.record_promptly("--off-cpu", "-f", "table", "-o", "-", "--", *command).stdout
    assert re.search(rf"  {call} +\S+_\[k] +{re.escape(caller)}", table), table
