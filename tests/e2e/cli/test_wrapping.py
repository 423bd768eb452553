"""On a terminal kprof breaks its messages between words; a pipe gets each on one line."""

import re
import shlex

import pytest

from harness import KPROF, build_workload, run


def on_terminal(kprof, columns, *args):
    command = f"stty cols {columns}; {shlex.join(map(str, [KPROF, *args]))}"
    return run("script", "-qc", command, "/dev/null", cwd=kprof.folder,
               env={**kprof.env, "TERM": "dumb"}).stdout


@pytest.mark.parametrize("columns", [80, 50])
@pytest.mark.parametrize("words", [
    "report run.pb.zst -o /dev/null", "-o out.png -- true",
    "diff run.pb.zst run.pb.zst -o /dev/null",
], ids=["summary", "error", "verdict"])
def test_message_fits_and_keeps_its_words(kprof, words, columns):
    kprof("-o", "run.pb.zst", "--", build_workload("hot.c", "-s"), 0.05)
    piped = kprof(*words.split(), status=None).stderr
    shown = on_terminal(kprof, columns, *words.split())
    assert max(map(len, piped.splitlines())) > columns >= max(map(len, shown.splitlines()))
    assert shown.split() == piped.split()


def test_live_summary_and_doctor_fit_80_columns(kprof):
    summary = on_terminal(kprof, 80, "-o", "/dev/null", "--", build_workload("hot.c", "-s"), 0.05)
    assert "the file is stripped and has no debug file" in " ".join(summary.split())
    doctor = on_terminal(kprof, 60, "doctor")
    assert max(map(len, summary.splitlines())) <= 80 and max(map(len, doctor.splitlines())) <= 60
    assert re.search(r"^ {20}\S", doctor, re.M)
