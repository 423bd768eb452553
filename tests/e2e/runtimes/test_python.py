"""Python's functions among the native frames. `make test-runtimes` adds the other versions."""

import json
import re
import shutil

import pytest

from harness import WORKLOADS, Folded, Kprof, build_workload, run, wait_for, wait_for_cpu
from harness.runtimes.pythons import SCENES, Python, build_with_kprof_source
from harness.runtimes.pythons import scene_frame as frame

IN_PYTHON = re.compile(r"\.py(:\d+)?\)$")
EVAL = re.compile("^_PyEval_EvalFrameDefault")
TOUR = ["split", "callback", "build", "generators", "coroutines", "threads", "wide_names",
        "long_function", "reuse", "calls", "forks", "deep"]


@pytest.fixture(scope="module")
def python():
    return Python.named("debian")


@pytest.fixture(scope="module")
def tour(python, tmp_path_factory):
    """One recording of many scenes, also as `with_lines`."""
    kprof = Kprof(tmp_path_factory.mktemp("tour"))
    result = kprof.record_promptly("-o", "-", "-o", "tour.pb.zst", "--no-inline", "--max-depth",
                                   4096, "--", python.program, "-I", SCENES, 0.2, *TOUR)
    result.stdout = result.stdout.replace("ready\n", "")
    result.with_lines = kprof("report", "--lines", "tour.pb.zst").folded
    return result


def scripted(folded):
    """The stacks with only their Python frames."""
    only = Folded()
    for stack, count in folded.stacks.items():
        only.stacks[tuple(filter(IN_PYTHON.search, stack))] += count
    return only


def frames(*names):
    return [frame(name) for name in names]


def test_offsets_are_those_of_the_headers(python):
    includes = [f"-I{python.headers / part}" for part in (".", "internal", "internal/mimalloc")]
    program = build_with_kprof_source("python/offsets.c", "versions.c", *includes, "-w")
    runtime = run(python.program, "-Ic", "from ctypes import *\n"
                  "print(bytes((c_char * 800).in_dll(pythonapi, '_PyRuntime')).hex())").stdout
    assert re.fullmatch(r"\d\d checked\n", run(program, input=runtime).stdout)


def test_lines_are_those_that_python_finds(python):
    tables = run(python.program, "-I", WORKLOADS / "python/tables.py").stdout
    program = build_with_kprof_source("python/find_lines.c", "lines.c")
    assert re.fullmatch(r"\d{4,} checked\n", run(program, input=tables).stdout)


def test_time_is_split_as_the_program_splits_it(tour):
    split = tour.folded.through("__libc_start_main", *frames("<module>", "split"))
    assert split.share(*frames("large", "spin")) == pytest.approx(0.75, abs=0.15)
    assert split.share(*frames("small", "spin")) == pytest.approx(0.25, abs=0.15)


def test_python_frames_take_the_place_of_evaluation_frames(tour):
    spinning = tour.folded.through(frame("spin"))
    assert spinning.total > 1000 and not spinning.count(EVAL)
    assert spinning.self_share(frame("spin")) > 0.2


def test_native_frames_lie_between_a_caller_and_its_callback(tour):
    stacks = tour.folded.through(*frames("<module>", "callback", "sort_key", "spin"))
    assert stacks.total > 50
    for stack in stacks.stacks:
        between = stack[stack.index("callback (scenes.py)") + 1:stack.index("sort_key (scenes.py)")]
        assert len(between) >= 3 and not any(map(IN_PYTHON.search, between))


@pytest.mark.parametrize("names", [
    ["<module>", "build", "__init__", "spin"],
    ["<module>", "generators", "produce", "spin"],
    ["<module>", "wide_names", "größe_函数", "spin"],
    ["<module>", "forks", "in_child", "spin"],
    ["run", "callback", "sort_key", "spin"],
], ids=lambda names: names[1])
def test_calls_are_shown_whole_with_nothing_added(tour, names):
    stacks = scripted(tour.folded).through(*frames(names[0], names[1], "spin"))
    assert stacks.total > 50
    exact = stacks.ending(*frames(*names)).where(lambda stack: len(stack) == len(names))
    assert exact.total == stacks.total
    assert not tour.folded.count(re.compile(r"\((__init__|<shim>)\)$"))


def test_generators_that_relay_an_exception_are_shown_as_python_shows_them(kprof, python):
    result = kprof.record("--", python.program, "-IS", SCENES, 0.15, "throws")
    stacks = scripted(result.folded).through(frame("catch"), frame("spin"))
    if python.version == "3.9":  # its own chain of frames breaks off at the first of them
        assert not stacks.total and result.stats["causes"]["interp_unreadable"] > 50
    else:
        relays = [] if python.version == "3.8" else ["relay (scenes.py)"] * 2
        whole = ("<module> (scenes.py)", "throws (scenes.py)", *relays, "catch (scenes.py)",
                 "spin (scenes.py)")
        assert stacks.total > 50 and set(stacks.stacks) == {whole}


def test_coroutine_is_under_its_awaiter_and_the_event_loop(tour):
    assert tour.folded.count(frame("coroutines"), re.compile(r"_run_once \(base_events\.py\)"),
                             *frames("outer", "inner", "spin")) > 50


def test_thread_without_the_gil_has_python_frames_under_kernel_frames(tour):
    reading = tour.folded.through(re.compile(r"^(vfs_read|ksys_read)_\[k\]"))
    assert reading.count(*frames("run", "read_zeros"), re.compile(r"read_\[k\]")) > 50
    assert not reading.count(frame("sort_key"))


def test_code_at_a_reused_address_has_the_name_of_its_time(tour):
    for word, callee in ("evn", "under_even"), ("odd", "under_odd"):
        callers = scripted(tour.folded).ending(*frames(callee, "spin"))
        names = {stack[-3] for stack in callers.stacks}
        assert len(names) > 20
        assert all(re.fullmatch(rf"({word}_\d+) \(\1\.py\)", name) for name in names)


def test_frames_stay_right_while_calls_come_and_go(tour):
    calling = tour.folded.through(frame("calls"))
    assert calling.count(frame("tiny")) > 5
    assert {stack[2:] for stack in scripted(calling).stacks} <= {(), ("tiny (scenes.py)",)}
    assert not calling.count(EVAL, frame("calls"))


def test_deep_recursion_is_whole(tour):
    whole = tour.folded.where(lambda stack: "[truncated]" not in stack)
    deep = scripted(whole).through(*frames("descend", "spin"))
    assert deep.total > 50
    assert {len(stack) for stack in deep.stacks} == {2 + 501 + 1}


def test_nearly_all_stacks_are_whole_and_have_their_python_frames(tour):
    shallow = tour.folded.where(lambda stack: "descend (scenes.py)" not in stack)
    assert shallow.share("[truncated]") <= 0.01
    assert tour.stats["causes"].get("interp_unreadable", 0) <= 0.01 * tour.stats["samples"]


def test_lines_are_those_of_the_calls(tour):
    large = tour.with_lines.through(re.compile(r"large \("), re.compile(r"^spin \("))
    assert large.share(frame("large", line=True)) == 1
    assert large.share(frame("spin", line=True)) > 0.3
    assert tour.with_lines.count("lengthy (long.py:402)", re.compile(r"^spin \(")) > 50


def test_running_python_with_a_shared_library_is_read(kprof, spawn, python):
    target = spawn(*python.shared(), SCENES, 1000, "callback", ready="ready")
    result = kprof.record_pid(target.pid, cpu_seconds=0.3)
    assert result.folded.share("Py_BytesMain", *frames("callback", "sort_key", "spin")) > 0.8


def test_stripped_program_of_another_name_is_read_in_a_container(kprof, spawn, python, tmp_path):
    """Its file is only in its own mount namespace, and it is PID 1 of its own."""
    run("strip", "-o", tmp_path / "stripped", python.program)
    (tmp_path / "inner").mkdir()
    script = 'mount -t tmpfs none inner && cp stripped inner/app && exec inner/app "$@"'
    result = kprof.record("--", "unshare", "--mount", "--pid", "--fork", "sh", "-c", script, "sh",
                          SCENES, 0.7, "threads", env={"PYTHONHOME": str(python.prefix)})
    spinning = result.folded.through("app", *frames("run", "callback", "sort_key", "spin"))
    assert spinning.total > 100 and not spinning.count(EVAL)


def test_brief_processes_are_named_after_their_end(kprof, python):
    script = 'for i in 1 2 3 4 5 6 7 8; do "$@" >/dev/null; done'
    result = kprof.record("--lines", "--", "sh", "-c", script, "sh", python.program, "-IS", SCENES,
                          0.04, "split")
    assert result.folded.count(frame("large", line=True)) > 50


@pytest.mark.parametrize("mode", ["--wall", "--off-cpu"])
def test_earlier_and_short_waits_have_python_frames(kprof, spawn, python, mode):
    target = spawn(python.program, "-I", SCENES, 0, "waits", ready="waiting")
    folded = kprof.record(mode, "--lines", "-p", target.pid, "-d", 0.6).folded
    assert folded.share(frame("stuck", line=True), re.compile("futex")) > 0.4
    assert folded.share(re.compile(r"^waits \("), re.compile(r"^nap \(")) > 0.25


@pytest.mark.parametrize("way", ["once", "again"])
def test_waiting_threads_have_their_names_and_python_s_own_backtraces(kprof, spawn, python,
                                                                      tmp_path, way):
    """Those that wait once are read from outside, and those that wait again and again by BPF."""
    target = spawn(python.program, "-I", WORKLOADS / "python/parked.py", way, tmp_path / "own",
                   ready="ready")
    result = kprof.record("--wall", "--threads", "--lines", "-p", target.pid, "-d", 0.4)
    causes = result.stats["causes"]
    backtraces = json.loads((tmp_path / "own").read_text())
    assert len(backtraces) == 6
    for name, backtrace in backtraces.items():
        thread = scripted(result.folded.through(re.compile(f"^{name}")))
        # A thread that waited at the start can wake before it is read, which must be counted.
        if way == "again" and causes["woke_early"] + causes["interp_not_ready"]:
            thread = thread.where(bool)
        assert thread.stacks[tuple(backtrace)] > 0.8 * thread.total, (backtrace, thread.stacks)


def test_threads_in_a_container_have_their_own_names_only(kprof, python):
    folded = kprof.record("--threads", "--", "unshare", "--pid", "--fork", python.program, "-I",
                          SCENES, 0.15, "named_threads").folded
    for word, other in ("even", "odd"), ("odd", "even"):
        named = folded.through(re.compile(rf"^{word} worker – \d"))
        assert named.count(frame(f"under_{word}")) > 50 and not named.count(frame(f"under_{other}"))


def test_wait_for_the_gil_is_named_and_no_other_wait(kprof, python):
    folded = kprof.record("--wall", "-o", "-", "-o", "r.pb.zst", "--", "env", "PYTHON_GIL=1",
                          python.program, SCENES, 0.25, "contend").folded
    table = kprof("report", "-f", "table", "r.pb.zst").stdout
    # If env waited too, there is a column of processes.
    assert re.search(r"\d s +(python\S* +)?\[waiting for GIL\] +\S*futex\S* +spin \(scenes\.py\)",
                     table)
    in_futex = re.compile(r"futex_wait.*_\[k\]")
    assert folded.through(frame("spin")).share("[waiting for GIL]") > 0.2
    assert folded.through(frame("spin"), in_futex).share(frame("spin"), "[waiting for GIL]") > 0.99
    assert folded.through(frame("contend"), in_futex).share("[waiting for GIL]") < 0.2


def test_collection_is_marked_in_a_stripped_program(kprof, python, tmp_path):
    run("strip", "-o", tmp_path / "python3", python.program)
    folded = kprof.record("-o", "-", "-o", "r.pb.zst", "--", tmp_path / "python3", SCENES, 0.2,
                          "collects", env={"PYTHONHOME": str(python.prefix)}).folded
    collecting = folded.through(frame("collects")).where(lambda s: "spin (scenes.py)" not in s)
    assert collecting.share(frame("collects"), "[GC]") > 0.7
    assert folded.count(frame("spin")) > 50 and not folded.count(frame("spin"), "[GC]")
    shown = kprof("report", "--no-runtime", "-f", "folded", "r.pb.zst").folded
    assert shown.ending(frame("collects"), "[GC]").total > 50


def test_agent_stores_python_frames(kprof, spawn, python, tmp_path):
    target = spawn(python.program, "-I", SCENES, 1000, "callback", ready="ready")
    agent = kprof.start("agent", "--store", "store", "-F", 499, "-p", target.pid)
    wait_for(agent.is_sampling, "the agent to start")
    wait_for_cpu(target.pid, 0.3)
    agent.stop()
    assert kprof("report", "store").folded.share(*frames("callback", "sort_key", "spin")) > 0.8


def test_max_depth_counts_both_kinds_of_frame(kprof, spawn, python):
    target = spawn(python.program, "-I", SCENES, 1000, "deep", ready="ready")
    result = kprof.record_pid(target.pid, "-U", "--no-inline", "--max-depth", 40, cpu_seconds=0.2)
    cut = result.folded.through("[truncated]", *frames("descend", "spin"))
    assert cut.total > 50 and max(map(len, cut.stacks)) == 2 + 40
    assert result.stats["causes"]["max_depth"] >= cut.total


def test_no_interp_leaves_native_frames(kprof):
    result = kprof.record("--no-interp", "--", "/usr/bin/python3", "-IS", SCENES, 0.1, "split")
    assert result.folded.share(EVAL) > 0.5 and not result.folded.count(IN_PYTHON)


def test_unknown_version_gets_native_frames_and_a_note(kprof, tmp_path):
    program = tmp_path / "python3.99"
    shutil.copy("/usr/bin/python3", program)
    listing = run("objdump", "-DF", "--disassemble=Py_Version", "-j.rodata", program).stdout
    offset = re.search(r"<Py_Version\S*> \(File Offset: (\w+)\)", listing)
    with open(program, "r+b") as file:
        file.seek(int(offset[1], 16) + 2)
        file.write(bytes([99]))
    result = kprof.record("-o", "-", "-o", "r.pb.zst", "--", program, "-IS", SCENES, 0.1, "split")
    result.stdout = result.stdout.replace("ready\n", "")
    assert result.folded.share(EVAL) > 0.5 and not result.folded.count(IN_PYTHON)
    assert result.stats["causes"]["python_unsupported"] > 20
    assert re.search(r"cannot read this version or build: CPython 3\.99\.\d+ \(", result.stderr)
    assert "CPython 3.99." in kprof("report", "-f", "table", "r.pb.zst").stderr
    assert "CPython 3.99." in kprof("report", "-f", "html", "r.pb.zst").stdout


@pytest.mark.parametrize("flags, release", [
    (["-m32"], "CPython 3.13.0 (32-bit)"),
    (["-DHEX_VERSION=0x030e00a2"], "CPython 3.14.0 (pre-release)"),
    (["-DHEX_VERSION=0x030d05f0"], "CPython 3.13.5"),
], ids=["narrow", "alpha", "senseless_offsets"])
def test_build_that_cannot_be_read_is_named_in_a_note(kprof, flags, release):
    program = build_workload(["python/landmarks.c", "hot.c"], "-rdynamic", *flags)
    assert f"this version or build: {release} (" in kprof.record("--", program, 0.1).stderr
