"""Names for generated code, with real runtimes."""

import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from harness import ROOT, WORKLOADS, build_workload, run, tool

NOBODY = 65534
AS_NOBODY = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
WORK = "long Hot.work(int, long)_[j]"
INNER = re.compile(r"inner .*hot\.js:2.*_\[j\]")


@pytest.fixture
def start(spawn):
    """Starts a runtime, and afterwards removes what it leaves in /tmp."""
    pids = []

    def started(*argv, ready="ready", **options):
        process = spawn(*argv, ready=ready, **options)
        pids.append(process.pid)
        return process

    yield started
    for pid in pids:
        for name in f"perf-{pid}.map", f".java_pid{pid}", f"hsperfdata_root/{pid}":
            Path("/tmp", name).unlink(missing_ok=True)


@pytest.fixture(scope="module")
def java():
    """A command that runs Hot for any user, also with another /tmp. Options go at index 1."""
    with tempfile.TemporaryDirectory(dir="/var/tmp") as classes:
        run("javac", "-J-XX:TieredStopAtLevel=1", "-J-Xshare:auto", "-d", classes,
            WORKLOADS / "jit/Hot.java")
        os.chmod(classes, 0o755)
        yield [tool("java"), "-Xmx32m", "-XX:+UseSerialGC", "-XX:+PreserveFramePointer",
               "-XX:CompileCommand=quiet", "-XX:CompileCommand=dontinline,Hot::work", "-cp",
               classes, "Hot"]


def in_container(*argv):
    """With a /tmp and PIDs of its own."""
    return ["unshare", "--pid", "--mount-proc", "--fork", "sh", "-c",
            'mount -t tmpfs none /tmp && cd /tmp && exec "$@"', "sh", *argv]


def child_of(process):
    return int(run("pgrep", "-P", process.pid).stdout)


def largest_unnamed(result):
    causes = result.stats["causes"]
    return max((name for name in causes if re.search("_map|jvm_attach|jit_", name)), key=causes.get)


def output_after_end(process):
    process.kill()
    return process.stdout.read()


def test_node_in_a_container_is_named_from_its_own_tmp(kprof, start):
    target = start(*in_container(tool("node"), "--perf-basic-prof", "--no-turbo-inlining",
                                 "--interpreted-frames-native-stack", "-e",
                                 (WORKLOADS / "jit/hot.js").read_text()))
    folded = kprof.record_pid(child_of(target), "--no-inline", "--no-interp",
                              cpu_seconds=0.2).folded
    assert folded.share(re.compile(r"outer .*_\[j\]"), re.compile(r"inner .*_\[j\]")) > 0.7


def test_node_s_jitdump_gives_names_and_no_wrong_lines(kprof):
    result = kprof.record("-F", 199, "--lines", "--no-interp", "--", "node", "--perf-prof",
                          "--no-turbo-inlining", WORKLOADS / "jit/hot.js", 600)
    assert result.folded.share(INNER) > 0.2 and not result.stats["causes"].get("bad_elf")
    for frame in filter(INNER.search, result.folded.frames):
        # Node 18 gives a function's line, and later ones its column too.
        assert re.search(r"hot\.js:2(:\d+)?( \(hot\.js:[2-5]\))?_\[j\]$", frame)


@pytest.mark.parametrize("command, cause, flag", [
    (["node", WORKLOADS / "jit/hot.js"], "node_no_map", "--perf-basic-prof"),
    (["luajit", WORKLOADS / "jit/hot.lua"], "luajit_no_map", "LUAJIT_USE_PERFTOOLS"),
])
def test_summary_names_the_missing_flag(kprof, start, command, cause, flag):
    result = kprof.record_pid(start(*command).pid, "--no-inline", "--no-interp", cpu_seconds=0.1)
    assert largest_unnamed(result) == cause and flag in result.stderr


def test_luajit_traces_are_named_with_the_example_module(kprof, start):
    target = start("luajit", "-lperfmap", WORKLOADS / "jit/hot.lua", cwd=ROOT / "docs/examples")
    folded = kprof.record_pid(target.pid, "--no-inline", cpu_seconds=0.1).folded
    assert folded.share(re.compile(r"TRACE_\d+::hot\.lua:4_\[j\]")) > 0.7


def test_jvm_of_another_user_in_a_container_is_asked_for_its_map(kprof, start, java):
    target = start(*in_container(*AS_NOBODY, *java))
    pid = child_of(target)
    assert kprof.record_pid(pid, "--no-interp", cpu_seconds=0.2).folded.share(WORK) > 0.5
    assert not list(Path(f"/proc/{pid}/root/tmp").glob(".attach*"))
    os.kill(pid, 9)
    assert output_after_end(target) == ""


def test_jvm_in_a_user_namespace_is_asked_as_its_own_user(kprof, start, java):
    target = start(*AS_NOBODY, "unshare", "--map-root-user", *in_container(*java), cwd="/")
    found = kprof("symbolize", "-p", child_of(target), "--name", WORK.removesuffix("_[j]"))
    assert "Hot.work(int, long)+0x0\tjit" in found.stdout


@pytest.mark.parametrize("flags, options, cause", [
    ([], ["--no-jvm-attach"], "jvm_no_map"),
    (["-XX:+DisableAttachMechanism"], [], "jvm_attach_disabled"),
    (["-XX:+DisableAttachMechanism", "-XX:-UsePerfData"], [], "jvm_attach_disabled"),
])
def test_jvm_that_may_not_be_asked_is_left_alone(kprof, start, java, flags, options, cause):
    target = start(java[0], *flags, *java[1:])
    result = kprof.record_pid(target.pid, *options, "--no-interp", cpu_seconds=0.1)
    assert largest_unnamed(result) == cause
    assert not Path(f"/tmp/.java_pid{target.pid}").exists() and output_after_end(target) == ""


def test_jvm_that_sigquit_would_end_is_asked_without_it(kprof, start, java):
    target = start(java[0], "-Xrs", *java[1:])
    assert kprof.record_pid(target.pid, "--no-interp", cpu_seconds=0.2).folded.share(WORK) > 0.5
    Path(f"/tmp/.java_pid{target.pid}").unlink()
    kprof("symbolize", "-p", target.pid, "--name", "anything", status=1)
    assert target.poll() is None


def test_process_that_only_looks_like_a_jvm_is_not_signalled(kprof, start, tmp_path):
    target = start(shutil.copy(build_workload("jit/impostor.c"), tmp_path / "libjvm.so"),
                   ready=None, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    result = kprof("symbolize", "-v", "-p", target.pid, target.stdout.readline().split()[1])
    assert "the JVM did not answer" in result.stderr
    target.stdin.close()
    assert target.wait() == 0


@pytest.mark.parametrize("option, listens", [("-Xint", False), ("-XX:+StartAttachListener", True)])
def test_program_that_embeds_a_jvm_is_asked_only_if_it_listens(kprof, start, option, listens):
    library = Path(shutil.which("java")).resolve().parents[1] / "lib/server/libjvm.so"
    target = start("env", f"JAVA_TOOL_OPTIONS={option}", build_workload("jit/impostor.c"), library,
                   ready=None, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    result = kprof("symbolize", "-p", target.pid, target.stdout.readline().split()[1])
    assert Path(f"/tmp/perf-{target.pid}.map").exists() == listens
    assert ("-XX:+StartAttachListener" in result.stderr) != listens
    target.stdin.close()
    assert target.wait() == 0


def next_turn(target):
    target.stdin.write("\n")
    target.stdin.flush()
    target.stdout.readline()


def test_code_in_a_memfd_has_the_name_of_its_time(kprof, start):
    target = start(build_workload("jit/memfd.c"), "int [a] B::First(x; y)", "second",
                   stdin=subprocess.PIPE)
    running = kprof.start_record("-p", target.pid, "-F", 999, "-U")
    next_turn(target)
    run("sleep", 0.5)
    next_turn(target)
    folded = running.stop().folded
    first, second = folded.self_share("int [a] B::First(x: y)_[j]"), folded.self_share("second_[j]")
    assert first + second > 0.8 and second > 0.2


@pytest.mark.parametrize("spoil, cause, words", [
    (lambda path: os.chown(path, NOBODY, NOBODY), "jit_map_foreign", "another user"),
    (lambda path: os.truncate(path, 100 << 30), "jit_map_too_large", "limits"),
])
def test_summary_says_why_a_map_was_not_used(kprof, start, spoil, cause, words):
    target = start(build_workload("jit/memfd.c"), "name", stdin=subprocess.PIPE)
    spoil(f"/tmp/perf-{target.pid}.map")
    running = kprof.start_record("-p", target.pid, "-F", 999, "-U")
    next_turn(target)
    result = running.stop()
    assert largest_unnamed(result) == cause and words in result.stderr
    assert not result.folded.count("name_[j]")
