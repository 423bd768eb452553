"""Each cause that the summary advises on is provoked, and goes when the advice is followed."""

import json
import os
import re
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest

from harness import WORKLOADS, build_workload, run, tool, wait_for, wait_for_cpu
from harness.advice import Advice
from harness.causes import DESCRIPTIONS
from harness.unwind.stacks import build_shapes

WRITE_MAP = Advice("have the runtime write /tmp/perf-PID.map")


def share(result, cause):
    return result.stats["causes"][cause] / result.stats["samples"]


def fixes(result):
    return re.findall("Fix: (.*)", result.stderr)


@pytest.mark.parametrize("option, fast, slow, advice", [
    ("-F", 999, 9, Advice("lower the rate with -F")),
    ("-c", 1001001, 111111111, Advice("lower the rate with a larger -c")),
])
def test_lower_rate_fits_the_ring(kprof, spawn, option, fast, slow, advice):
    target = spawn(build_workload("capture/tasks.c"), "deep", ready="ready")

    def record_with_a_pause(rate, seconds_after=0):
        running = kprof.start_record("-p", target.pid, option, rate, "--unwind", "copy", "-U")
        running.process.send_signal(signal.SIGSTOP)
        wait_for_cpu(target.pid, 0.7)
        running.process.send_signal(signal.SIGCONT)
        wait_for_cpu(target.pid, seconds_after)
        return running.stop()

    advice.given_for("ring_full", record_with_a_pause(fast))
    # On a shared CPU, the pause's six samples may all miss the target.
    followed = record_with_a_pause(slow, seconds_after=0.6).stats
    assert followed["samples"] and not followed["lost"]


def test_larger_profile_holds_what_was_dropped(kprof):
    def record(size):
        return kprof.record("-e", "page-faults", "-c", 4, "-U", "--no-inline", "-o", "/dev/null",
                            "--max-profile-size", size, "--", build_workload("capture/paths.c"))

    size, = Advice("raise the limit, as with --max-profile-size {}M").given_for(
        "profile_full", record("1M"))
    assert not record(f"{size}M").stats["causes"]["profile_full"]


def test_greater_depth_holds_the_stack(kprof):
    def record(depth, *command):
        return kprof.record("-U", "--max-depth", depth, "--", *command)

    deep = (build_shapes(), 0.1, "recursion")
    depth, = Advice("raise the limit with --max-depth {}").given_for("max_depth",
                                                                     record(100, *deep))
    assert not record(depth, *deep).stats["causes"]["max_depth"]


@pytest.mark.parametrize("shape, cause",
                         [("huge", "stack_too_large"), ("altstack", "stack_elsewhere")])
def test_walk_in_bpf_is_advised_only_where_it_is_off(kprof, spawn, shape, cause):
    pid = spawn(build_shapes(), 600, shape).pid
    copied = kprof.record_pid(pid, "-U", "--unwind", "copy", cpu_seconds=0.1)
    Advice("record without --unwind copy").given_for(cause, copied)
    walked = kprof.record_pid(pid, "-U", "-v", cpu_seconds=0.8)
    assert share(walked, cause) < share(copied, cause) / 2 and "--unwind" not in walked.stderr


def test_tables_serve_where_frame_pointers_do_not(kprof):
    program = ("--", build_workload("hot.c", "-fomit-frame-pointer"), 0.1)
    Advice("record without --unwind fp").given_for(
        "no_frame_pointer", kprof.record("--unwind", "fp", *program))
    assert not kprof.record(*program).stats["causes"]["no_frame_pointer"]


def test_tables_are_not_advised_for_generated_code(kprof, tidily):
    result = kprof.record("--unwind", "fp", "--", *tidily, build_workload("advice/generated.c"))
    assert share(result, "no_frame_pointer") > 0.5 and "--unwind" not in result.stderr


@pytest.mark.parametrize("language, flag",
                         [("c", "-fasynchronous-unwind-tables"), ("assembly", "-DCFI")])
def test_code_that_is_given_tables_is_whole(kprof, language, flag):
    def record(*flags):
        return kprof.record("-U", "--", build_workload(
            ["advice/bare.c", "advice/bare.S"], "-g0", "-mno-red-zone",
            "-fno-asynchronous-unwind-tables", *flags), language)

    Advice("build C and C++ with -fasynchronous-unwind-tables; give assembly .cfi directives") \
        .given_for("no_unwind_info", record())
    assert record(flag).folded.share("main", re.compile("interpret|count_down")) > 0.9


def test_advice_in_a_saved_profile_goes_by_the_options_of_its_run(kprof):
    def page_fixes(*inputs):
        page = kprof("report", *inputs, "-f", "html").stdout
        return [json.loads(fix) for fix in re.findall(r'"fix": ?("[^"]+")', page)]

    for mode in "copy", "auto":
        # With auto, only samples before BPF has the rules are cut, and there may be none.
        for _ in range(20):
            kprof("-U", "--unwind", mode, "-o", f"{mode}.pb.zst", "--", build_shapes(), 0.05,
                  "vast")
            if "too large to copy" in kprof("report", f"{mode}.pb.zst").stderr:
                break
    assert "record without --unwind copy" in fixes(kprof("report", "copy.pb.zst"))
    assert "record without --unwind copy" in page_fixes("copy.pb.zst")
    for inputs in ["auto.pb.zst"], ["auto.pb.zst", "copy.pb.zst"]:
        told = kprof("report", *inputs).stderr
        assert "too large to copy" in told and "--unwind" not in told + str(page_fixes(*inputs))


@pytest.mark.parametrize("steps, cause", [
    ([], "jit_no_map"), (["stale"], "jit_map_stale"), (["jitdump"], "jitdump_no_entry"),
])
def test_perf_map_names_generated_code(kprof, tidily, steps, cause):
    command = ("-U", "--", *tidily, build_workload("advice/generated.c"), *steps)
    WRITE_MAP.given_for(cause, kprof.record(*command))
    followed = kprof.record(*command, "map")
    assert not followed.stats["causes"][cause] and followed.folded.share("generated_[j]") > 0.5


WORK = re.compile(r"Brief\.work")


@pytest.fixture(scope="module")
def classes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("classes")
    run("javac", "-J-XX:TieredStopAtLevel=1", "-d", folder, WORKLOADS / "advice/Brief.java")
    return folder


@pytest.fixture
def record_java(kprof, tidily, classes):
    def record(*flags, options=(), calls=200, until=None):
        """With `until`, the JVM works on until until(kprof's log, whether it has a new map)."""
        words = ("-F", 199, "-U", "-v", "--no-interp", *options, "--", *tidily, tool("java"),
                 "-Xmx32m", "-XX:+UseSerialGC", "-XX:CompileCommand=quiet",
                 "-XX:CompileCommand=dontinline,Brief::work", *flags, "Brief", calls)
        if not until:
            return kprof.record(*words, cwd=classes)
        running = kprof.start_record(*words, "pause", cwd=classes, stdin=subprocess.PIPE)
        wait_for(lambda: "ready\n" in running.stderr, "the first calls")
        ready, perf_map = time.time(), Path(f"/tmp/perf-{tidily[-1].read_text().split()[-1]}.map")
        wait_for(lambda: until(running.stderr,
                               perf_map.exists() and perf_map.stat().st_mtime > ready),
                 "the JVM to be asked")
        print(file=running.process.stdin, flush=True)
        return running.wait()
    return record


def test_java_keeps_frame_pointers_when_told_to(record_java):
    advice = Advice("start java with -XX:+PreserveFramePointer")
    # Nothing else tells where a compiled frame lies that has called the interpreter.
    mixed = ("-Xcomp", "-XX:TieredStopAtLevel=1", "-XX:CompileCommand=compileonly,Brief::main")
    cut = record_java(*mixed, options=["--no-interp"], calls=30)
    advice.given_for("jvm_no_frame_pointer", cut)
    followed = record_java(*mixed, "-XX:+PreserveFramePointer", options=["--no-interp"], calls=30)
    assert share(followed, "jvm_no_frame_pointer") < share(cut, "jvm_no_frame_pointer") / 5
    assert not advice.is_in(followed.stderr)


def test_jvm_is_named_once_it_may_be_asked(record_java):
    Advice("record without --no-jvm-attach").given_for(
        "jvm_no_map", record_java(options=["--no-jvm-attach"]))
    Advice("start java without -XX:+DisableAttachMechanism and -XX:-UsePerfData").given_for(
        "jvm_attach_disabled",
        record_java("-XX:+DisableAttachMechanism", "-XX:-UsePerfData",
                    until=lambda log, _: "no perf map: Operation not permitted" in log))
    followed = record_java(until=lambda _, has_new_map: has_new_map)
    assert followed.folded.count(WORK) and not followed.stats["causes"]["jvm_attach_disabled"]


def test_jvm_that_ends_unasked_can_leave_its_names(kprof, tidily, spawn, classes):
    def record(*flags):
        script = 'echo ready; read line; exec "$@"'
        target = spawn(*tidily, "sh", "-c", script, "sh", tool("java"), "-Xmx32m", *flags, "Brief",
                       400, cwd=classes, stdin=subprocess.PIPE, ready="ready")
        running = kprof.start_record("-p", target.pid, "-F", 199, "-U", "-v", "--no-interp")
        running.process.send_signal(signal.SIGSTOP)
        target.stdin.close()
        target.wait()
        running.process.send_signal(signal.SIGCONT)
        return running.wait()

    Advice("start java with -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit").given_for(
        "jvm_no_map", record())
    followed = record("-XX:+UnlockDiagnosticVMOptions", "-XX:+DumpPerfMapAtExit")
    assert followed.folded.count(WORK) and not followed.stats["causes"]["jvm_no_map"]


def test_embedded_jvm_is_named_once_it_listens(kprof, tidily, spawn):
    library = Path(shutil.which("java")).resolve().parents[1] / "lib/server/libjvm.so"

    def ask(options):
        target = spawn(*tidily, "env", f"JAVA_TOOL_OPTIONS={options}",
                       build_workload("jit/impostor.c"), library, cwd=kprof.folder,
                       stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        address = target.stdout.readline().split()[1]
        if "Listener" in options:
            wait_for(Path(f"/tmp/.java_pid{target.pid}").exists, "the JVM to listen")
        told = kprof("symbolize", "-p", target.pid, address).stderr
        return told, kprof("symbolize", "-p", target.pid, "--name", "Interpreter",
                           status=None).stdout

    told, found = ask("-Xint")
    Advice("start it with JAVA_TOOL_OPTIONS=-XX:+StartAttachListener").taken_from(told)
    assert DESCRIPTIONS["jvm_embedded"] in told and not found
    told, found = ask("-XX:+StartAttachListener")
    assert DESCRIPTIONS["jvm_embedded"] not in told and "Interpreter" in found


def test_supported_python_is_read(kprof, tmp_path):
    program = Path(shutil.copy("/usr/bin/python3", tmp_path / "python3.99"))
    listing = run("objdump", "-DF", "--disassemble=Py_Version", "-j.rodata", program).stdout
    with open(program, "r+b") as file:
        file.seek(int(re.search(r"<Py_Version\S*> \(File Offset: (\w+)\)", listing)[1], 16) + 2)
        file.write(bytes([99]))
    scene = ("-IS", WORKLOADS / "python/scenes.py", 0.1, "split")
    Advice("use a 64-bit CPython 3.8 to 3.14 that is not a debug build").given_for(
        "python_unsupported", kprof.record("--", program, *scene))
    followed = kprof.record("--", "/usr/bin/python3", *scene)
    assert followed.folded.count(re.compile(r"scenes\.py"))
    assert not followed.stats["causes"]["python_unsupported"]


def test_copy_of_kallsyms_serves_where_it_is_masked(kprof):
    masked = ["unshare", "-m", "sh", "-c", 'mount --bind /dev/null /proc/kallsyms && exec "$@"',
              "sh"]
    command = ("--", "dd", "if=/dev/zero", "of=/dev/null", "bs=1M", "count=1000")
    Advice("pass a copy of it with --kallsyms FILE").given_for(
        "kernel_unreadable", kprof.record("-K", *command, prefix=masked))
    shutil.copyfile("/proc/kallsyms", kprof.folder / "copy")
    followed = kprof.record("-K", "--kallsyms", "copy", *command, prefix=masked)
    assert followed.folded.count("vfs_read_[k]")
    assert not followed.stats["causes"]["kernel_unreadable"]


def test_idle_target_shows_its_waits(kprof, spawn):
    sleeper = ("-p", spawn("sleep", 600).pid, "-d", "200ms")
    Advice("the target was idle; to see where it waits,"
           " add --wall").taken_from(kprof(*sleeper).stderr)
    assert kprof(*sleeper, "--wall").folded.share(re.compile("nanosleep")) > 0.9


def test_target_that_mostly_waits_shows_where(kprof):
    mostly = ("--", "sh", "-c", f"{build_workload('hot.c')} 0.03; sleep 0.4")
    advice = Advice("To see where, add --wall")
    advice.taken_from(kprof(*mostly).stderr)
    followed = kprof("--wall", *mostly)
    assert followed.folded.count("sleep", re.compile("nanosleep"))
    assert not advice.is_in(followed.stderr)


@pytest.mark.parametrize("options, advice, instead", [
    (["-e", "page-faults", "-c", 10**9], Advice("lower -c"), ["-e", "page-faults", "-c", 10]),
    (["-c", 600 * 10**9, "-d", "200ms"], Advice("record a longer run, or sample more often"),
     ["-F", 999]),
], ids=["rare event", "brief run"])
def test_run_without_samples_gets_some(kprof, options, advice, instead):
    command = ("--", build_workload("hot.c"), 0.1)
    advice.taken_from(kprof(*options, *command, status=None).stderr)
    assert kprof(*instead, *command, status=None).folded.total


def test_target_on_other_cpus_is_seen_without_the_list(kprof, spawn):
    first, *_, last = sorted(os.sched_getaffinity(0))
    pid = spawn("taskset", "-c", first, build_workload("hot.c"), ready="ready").pid
    Advice("for the others, leave out -C").taken_from(kprof.record_pid(pid, "-C", last,
                                                                       cpu_seconds=0.1).stderr)
    assert kprof.record_pid(pid, cpu_seconds=0.05).folded.total


def test_page_sends_a_target_that_mostly_waits_to_wall(kprof):
    def shown(*options):
        kprof(*options, "-o", "run.html", "--", "sh", "-c",
              f"{build_workload('hot.c')} 0.03; sleep 0.4")
        page = run("chromium", "--headless", "--no-sandbox", "--user-data-dir=browser",
                   "--dump-dom",
                   "--disable-background-networking", (kprof.folder / "run.html").as_uri(),
                   cwd=kprof.folder, env=kprof.env).stdout
        return re.sub(r"<script.*?</script>", "", page, flags=re.S)

    advice = Advice("record with --wall")
    advice.taken_from(shown())
    followed = shown("--wall")
    assert "nanosleep" in followed and not advice.is_in(followed)
