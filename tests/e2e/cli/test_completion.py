"""Completion in a real zsh and a real fish, from files laid out as they are installed."""

import os
import pty
import re
import select
import subprocess

import pytest

from harness import KPROF, run

# Completes each line as it is typed, and prints what the completion system was given.
ZSHRC = r"""
PROMPT= fpath=($ZDOTDIR $fpath)
autoload -U compinit && compinit -u -D
compadd() {
    local -a found
    if [[ ${@[1,(i)(-|--)]} != *-(O|A|D)\ * ]]; then
        builtin compadd -O found "$@"
        offered+=($found)
    fi
    builtin compadd "$@"
}
offer() {
    offered=()
    _main_complete
    compstate[insert]= compstate[list]=
}
zle -C offer complete-word offer
tell() {
    zle offer
    print -r -- "<<${offered}>>"
    BUFFER=
}
zle -N tell && bindkey '^I' tell
"""


def with_tracepoints(home):
    """Runs a command with a list of tracepoints where tracefs would have it."""
    (home / "available_events").write_text("sched:sched_switch\nsyscalls:sys_enter_fsync\n")
    return ["unshare", "-m", "sh", "-c", 'mount --bind "$0" /sys/kernel/tracing && exec "$@"', home]


@pytest.fixture
def zsh(kprof):
    home = kprof.folder / "home"
    (home / "_kprof").write_text(kprof("help", "--zsh-completion").stdout)
    (home / ".zshrc").write_text(ZSHRC)
    ours, theirs = pty.openpty()
    shell = subprocess.Popen([*with_tracepoints(home), "zsh", "-d", "-i"], stdin=theirs,
                             stdout=theirs, stderr=theirs, cwd=kprof.folder, start_new_session=True,
                             env={**kprof.env, "ZDOTDIR": str(home), "TERM": "vt100"})
    os.close(theirs)

    def complete(line):
        os.write(ours, f"{line}\t".encode())
        seen = ""
        while not (found := re.search("<<(.*)>>", seen, re.S)):
            assert select.select([ours], [], [], 60)[0], seen
            seen += os.read(ours, 65536).decode()
        assert not re.search(r"_\w+:\w*:?\d+:", seen), seen
        return set(found[1].split())

    yield complete
    shell.kill()
    shell.wait()
    os.close(ours)


@pytest.fixture
def fish(kprof):
    home = kprof.folder / "home"
    (home / "kprof.fish").write_text(kprof("help", "--fish-completion").stdout)
    (home / "kprof").symlink_to(KPROF)  # fish loads only the completion of a command that exists

    def complete(line):
        done = run(*with_tracepoints(home), "fish", "--no-config", "-c",
                   "set fish_complete_path ~; set -p PATH ~; complete -C $argv[1]", line,
                   cwd=kprof.folder, env=kprof.env)
        assert done.stderr == ""
        return {re.sub(r"^--[\w-]+=(?=.)", "", row.split("\t")[0]).rstrip("/")
                for row in done.stdout.splitlines()}

    return complete


@pytest.fixture(params=["zsh", "fish"])
def complete(request):
    return request.getfixturevalue(request.param)


def test_each_command_and_its_options_are_those_of_the_help(kprof, complete):
    commands = re.findall(r"^  (\w+)  ", kprof("--help").stdout.partition("Commands:")[2], re.M)
    assert {"record", "report"} < set(commands) == complete("kprof ")
    for command in commands:
        options = re.findall(r"^  (?:-\w,|   ) (--[\w-]+)", kprof("help", command).stdout, re.M)
        assert set(options) == complete(f"kprof {command} --"), command


def test_values_and_operands_are_completed(kprof, complete):
    (kprof.folder / "hot.folded").touch()
    for line, offered in {
        "kprof doc": {"doctor"},
        "kprof --versio": {"--version"},
        "kprof help doc": {"doctor"},
        "kprof --unwind cop": {"copy"},
        "kprof record --format=fol": {"folded"},
        "kprof report -f fol": {"folded"},
        "kprof -p 1 --cache-dir ho": {"home"},
        "kprof report hot": {"hot.folded"},
        "kprof report a -o hot": {"hot.folded"},
        "kprof -- sha256su": {"sha256sum"},
        "kprof record -F 99 -- cat hot": {"hot.folded"},
        "kprof -d ": set(),
        "kprof -e page-fau": {"page-faults"},
    }.items():
        assert complete(line) == offered, line


def test_probes_are_completed(kprof, complete):
    (kprof.folder / "hot.folded").touch()
    for line, offered in {
        "kprof -e kprobe:do_sys_openat": {"do_sys_openat2"},
        "kprof top --event=kprobe:do_sys_openat": {"do_sys_openat2"},
        "kprof -e uprobe:ho": {"home", "hot.folded"},
        "kprof -e syscalls:sys_enter_fsy": {"sys_enter_fsync"},
    }.items():
        assert {word.split(":")[-1] for word in complete(line)} == offered, line
