"""Help, the manual page and completion say the same, and keep to their forms."""

import re
import shlex

import pytest

from harness import run


def commands(kprof):
    return re.findall(r"^  (\w+)  ", kprof("--help").stdout.partition("Commands:")[2], re.M)


def complete(kprof, line):
    words = line.split(" ")
    script = f"""{kprof("help", "--bash-completion").stdout}
                 COMP_WORDS=({shlex.join(words)}) COMP_CWORD={len(words) - 1}
                 _kprof; echo "${{COMPREPLY[@]}}" """
    return run("bash", input=script, cwd=kprof.folder).stdout.split()


def test_overview_fits_a_screen_and_starts_with_examples(kprof):
    lines = kprof("--help").stdout.splitlines()
    assert lines[0] == "Examples:" and len(lines) < 24 and max(map(len, lines)) <= 80
    assert kprof(status=2).stderr.splitlines() == lines
    assert re.fullmatch(r"kprof \d+\.\d+\.\d+\n", kprof("--version").stdout)
    with open("/dev/full", "w") as full:
        assert "No space left" in kprof("--help", stdout=full, status=1).stderr


def test_help_of_record_fits_a_screen_and_leads_to_the_rest(kprof):
    brief = kprof("record", "--help").stdout
    lines = brief.splitlines()
    assert len(lines) < 24 and max(map(len, lines)) <= 80
    assert kprof("-p", 1, "-h").stdout == brief
    whole = kprof(*re.search(r": kprof (help record)", lines[-1])[1].split()).stdout
    shown, listed = (set(re.findall(r" (--?[a-zA-Z][\w-]*)", text)) for text in (brief, whole))
    assert {"-p", "--wall", "--leaks", "-o"} < shown < listed and "--max-depth" in listed


def test_quiet_and_verbose_may_come_before_the_command(kprof):
    assert kprof("-q", "-v", "report", "-", input="a 1\n").stdout == "a 1\n"


def test_help_manual_and_completion_list_the_same_options(kprof):
    manual = run("man", "--warnings", "-l", "-", input=kprof("help", "--man").stdout,
                 env={**kprof.env, "MANWIDTH": "200", "LC_ALL": "C"})
    assert manual.stderr == ""
    assert {"record", "top", "doctor"} < set(commands(kprof)) == set(complete(kprof, "kprof "))
    for command in commands(kprof):
        text = kprof("help", command).stdout
        options = re.findall(r"^  (?:-\w,|   ) (--[\w-]+)", text, re.M)
        assert max(map(len, text.splitlines())) <= 80, command
        assert options == complete(kprof, f"kprof {command} --")
        assert f"KPROF {command.upper()}" in manual.stdout
        assert all(option in manual.stdout for option in options)


@pytest.mark.parametrize("line, offered", [
    ("kprof doc", ["doctor"]),
    ("kprof --unwind c", ["copy"]),
    ("kprof record --format = fo", ["folded"]),
    ("kprof -p 1 --cache-dir ho", ["home"]),
    ("kprof -- sha256su", ["sha256sum"]),
    ("kprof -e kprobe : do_sys_openat", ["do_sys_openat2"]),
    ("kprof -e uprobe : ho", ["home"]),
    ("kprof -d ", []),
])
def test_values_are_completed(kprof, line, offered):
    assert sorted(set(complete(kprof, line))) == offered
