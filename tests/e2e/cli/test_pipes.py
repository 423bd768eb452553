"""Commands in a pipeline: readers that go, and what a pipe gets."""

import os

import pytest

from harness import Folded, build_workload

TEXT = "".join(f"app;main;f{i} {100 * i}\n" for i in range(1, 9))


@pytest.fixture
def unread():
    """A pipe whose reader has gone."""
    reader, writer = os.pipe()
    os.close(reader)
    yield writer
    os.close(writer)


@pytest.mark.parametrize("words", [
    "--help", "report in", "report in -f html", "symbolize --elf HOT 1", "symbolize --elf HOT",
    "-q -p PID", "top -p PID", "help --man",
])
def test_a_command_whose_reader_has_gone_ends_without_a_message(kprof, spawn, unread, words):
    (kprof.folder / "in").write_text(TEXT)
    hot = build_workload("hot.c")
    words = words.replace("HOT", str(hot)).replace("PID", str(spawn("sleep", 600).pid))
    endless = spawn("yes", "0", stdout=-1).stdout
    ended = kprof.start(*words.split(), stdout=unread, stdin=endless).wait(0)
    assert "pipe" not in ended.stderr and "kprof:" not in ended.stderr


def test_files_and_status_3_survive_the_reader(kprof, unread):
    (kprof.folder / "old").write_text(TEXT)
    (kprof.folder / "new").write_text(TEXT + "app;main;f1 5000\n")
    assert not kprof.start("report", "old", "-q", "-o", "-", "-o", "kept.txt",
                           stdout=unread).wait(0).stderr
    assert Folded((kprof.folder / "kept.txt").read_text()).stacks == Folded(TEXT).stacks
    failed = kprof.start("diff", "old", "new", "--fail-above", 5, stdout=unread).wait(3)
    assert "share of f1" in failed.stderr


def test_rows_bring_the_table_into_a_pipe(kprof):
    table = kprof("report", "-", "-n", 3, input=TEXT).stdout
    assert [line.split()[-1] for line in table.splitlines()[2:5]] == ["f8", "f7", "f6"]
    assert "f5" not in table
    assert "no output is a table" in kprof("report", "-", "-n", 3, "-f", "svg", input=TEXT).stderr


@pytest.mark.parametrize("form", ["{:x}\r", "{:#X}\r\n", "[<{:016x}>]\n", ' "{:#x}",\n'])
def test_addresses_are_read_as_they_are_pasted(kprof, form):
    (kprof.folder / "map").write_text("1a00 10 one\n1b00 10 two\n")
    asked = "".join(form.format(address) for address in (0x1a01, 0x1b02))
    answers = kprof("symbolize", "--perf-map", "map", input=asked).stdout
    assert [line.split("\t")[1] for line in answers.splitlines()] == ["one+0x1", "two+0x2"]
