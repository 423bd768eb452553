"""PHP's functions among the native frames. `make test-runtimes` adds the other versions."""

import json
import re
from pathlib import Path

import pytest

from harness import WORKLOADS, Folded, Kprof, build_workload
from harness.containers import stored_from_container
from harness.kprof import REAL_TIME
from harness.runtimes.phps import IN_PHP, SCENES, Fpm, Php, only, scene_line
from harness.runtimes.phps import scene_frames as frames

TOUR = ["split_time", "callback", "hashes", "generators", "fibers", "destructs", "calls", "churn",
        "deep"]


@pytest.fixture(scope="module")
def php():
    return Php.named("debian")


@pytest.fixture(scope="module", params=["plain", "tracing"])
def mode(request):
    return request.param


@pytest.fixture(scope="module")
def tour(php, mode, tmp_path_factory):
    """One recording of many scenes, also as `with_lines` and as the `table`."""
    if mode in ("tracing", "function"):
        assert php.has_jit_on(mode) == (php.version != "7.4")
    kprof = Kprof(tmp_path_factory.mktemp("tour"))
    result = kprof.record_promptly("-o", "-", "-o", "tour.pb.zst", "--no-inline", "--",
                                   *php.command(mode), SCENES, 0.1, *TOUR)
    result.stdout = result.stdout.replace("ready\n", "")
    result.with_lines = kprof("report", "--lines", "tour.pb.zst").folded
    result.table = kprof("report", "-f", "table", "tour.pb.zst").stdout
    return result


def scripted(folded):
    return only(folded, IN_PHP.search)


def between(stack, outer, inner):
    return stack[stack.index(outer) + 1:stack.index(inner)]


def test_time_is_split_as_the_program_splits_it(tour):
    split = tour.folded.through(*frames("{main}", "split_time"))
    assert split.share(*frames("Cart::total", "spin")) == pytest.approx(0.75, abs=0.2)
    assert split.share(*frames("Cart::tax", "spin")) == pytest.approx(0.25, abs=0.2)


def test_php_frames_take_the_place_of_the_interpreter_and_of_compiled_code(tour):
    spinning = tour.folded.through(*frames("split_time", "spin"))
    assert spinning.total > 30 and not spinning.count("execute_ex")
    assert spinning.self_share(*frames("spin")) > 0.1


def test_native_frames_lie_between_a_built_in_function_and_its_callback(tour):
    for scene, callee in ("callback", "mapped (scenes.php)"), ("hashes", "md5"):
        stacks = tour.folded.through(*frames(scene), callee)
        assert stacks.total > 30
        for stack in stacks.stacks:
            native = between(stack, *frames(scene), callee)
            assert native[0] == "array_map" and len(native) >= 2, stack


@pytest.mark.parametrize("names", [
    ["generators", "outer", "middle", "inner"],
    ["destructs", "Guard::__destruct"],
    ["deep", *["descend"] * 301],
], ids=lambda names: names[0])
def test_calls_are_shown_whole_with_nothing_added(tour, names):
    stacks = scripted(tour.folded).through(*frames(names[0])).ending(*frames("spin"))
    assert stacks.total > 30
    assert set(stacks.stacks) == {tuple(frames("{main}", *names, "spin"))}


def test_destructor_is_under_the_call_that_has_just_ended(tour):
    stacks = tour.folded.through(*frames("destructs", "spin"))
    assert stacks.share("execute_ex", *frames("Guard::__destruct")) == 1


def test_fiber_is_under_what_started_it(tour, php):
    count = tour.folded.count(*frames("{main}", "fibers"), "Fiber::start", *frames("mapped"))
    assert count > 30 if php.version >= "8.1" else not count


def test_frames_stay_right_while_calls_come_and_go(tour):
    calling = scripted(tour.folded).through(*frames("calls"))
    assert calling.total > 30
    assert {stack[2:] for stack in calling.stacks} <= {(), *zip(frames("tiny", "cpu_seconds"))}


def test_nearly_all_stacks_are_whole_and_have_their_php_frames(tour):
    assert tour.folded.share("[truncated]") <= 0.01
    assert tour.stats["causes"]["interp_unreadable"] <= 0.01 * tour.stats["samples"]


def test_lines_are_those_of_the_calls(tour, mode):
    total = tour.with_lines.through(re.compile(r"^Cart::total \("), re.compile(r"^spin \("))
    assert total.share(scene_line("Cart::total")) == 1
    assert mode in ("tracing", "function") or total.share(scene_line("spin")) > 0.7


def test_table_starts_with_the_program_s_own_function(tour):
    rows = [line for line in tour.table.splitlines() if re.match(r" *[\d.]+%", line)]
    assert "spin (scenes.php)" in rows[0], tour.table


def own_backtrace(path):
    """debug_backtrace(), root first, in kprof's words. An entry has the place of its caller."""
    calls, place = [], None
    for entry in [*json.loads(path.read_text()), {"function": "{main}"}]:
        name = re.sub(r".*\{closure.*", "{closure}", entry["function"])
        name = "{main}" if name in ("eval", "require") else name
        if "class" in entry:
            name = entry["class"].split("\0")[0] + "::" + name
        calls.append(f"{name} ({place})" if place else name)
        place = "file" in entry and f"{Path(entry['file']).name}:{entry['line']}"
    return tuple(reversed(calls))


def assert_backtrace_is_shown(folded, path):
    backtrace, shown = own_backtrace(path), Folded()
    built_in = {"usleep", "implode", "usort", "Generator::current", "Fiber::start"}
    for stack, count in folded.through(IN_PHP).stacks.items():
        shown.stacks[tuple(re.sub(r"\{closure:\d+}", "{closure}", frame) for frame in stack
                           if ".php" in frame or frame in built_in)] += count
    assert len(backtrace) >= 19
    # Where the C library has its symbols, its usleep() follows PHP's.
    assert shown.where(lambda stack: stack in (backtrace, (*backtrace, "usleep"))
                       ).total > 0.8 * shown.total, (backtrace, shown)


@pytest.mark.parametrize("way", ["once", "again"])
def test_waiting_process_has_php_s_own_backtrace(kprof, spawn, php, mode, tmp_path, way):
    """One that waits once is read from outside, and one that waits again and again by BPF."""
    target = spawn(*php.command(mode), WORKLOADS / "php/parked.php", way, tmp_path / "own",
                   ready="ready")
    result = kprof.record_interpreter_waits(target.pid, "--lines", seconds=0.15)
    assert not result.stats["causes"]["interp_unreadable"]
    assert_backtrace_is_shown(result.folded, tmp_path / "own")


def test_program_of_another_name_is_read_in_a_container_by_the_agent(kprof, spawn):
    folded = stored_from_container(kprof, spawn, "/usr/bin/php", "-n", SCENES, 1000, "callback")
    assert folded.share(*frames("callback", "mapped", "spin")) > 0.8


@pytest.mark.parametrize("cache", ["plain", "tracing"])
def test_fpm_s_brief_workers_have_the_names_of_each_request(kprof, spawn, public_dir, cache):
    """Without opcache the two functions share an address. With it, only one worker compiles each,
    and the others never touch the page at which its long name starts."""
    names = {word: f"{word}_{'X' * 200_000}" for word in ("evn", "odd")}
    rounds = {"plain": 600_000, "tracing": 5_000_000}[cache]
    for word, name in names.items():
        (public_dir / f"{word}.php").write_text(
            f"<?php function {name}() {{ for ($i = $sum = 0; $i < {rounds}; $i++) $sum ^= $i * $i;"
            f" return $sum; }} echo 'sum ', {name}();")
    fpm = Fpm(spawn, public_dir, *Php.named("debian").options(cache), requests_each=4)
    # A worker lives 10 ms, in which kprof needs a turn on a CPU, however crowded the host is.
    running = kprof.start_record("-p", fpm.pid, "-F", 999, prefix=REAL_TIME)
    for word in [*names] * 12:
        assert b"sum " in fpm.get(public_dir / f"{word}.php")
    result = running.stop()
    called = scripted(result.folded).where(lambda stack: len(stack) > 1)
    assert called.total > 20 and result.stats["causes"]["interp_unreadable"] <= 0.1 * called.total
    assert set(called.stacks) == {(f"{{main}} ({word}.php)", f"{name[:512]}... ({word}.php)")
                                  for word, name in names.items()}


def test_compiled_pattern_is_under_its_function_and_brings_no_advice(kprof, php):
    result = kprof.record("--", *php.command(), SCENES, 0.1, "matches")
    result.stdout = result.stdout.replace("ready\n", "")
    assert result.folded.count(*frames("matches"), "preg_match", re.compile(r"_\[j\]$")) > 20
    assert result.stats["causes"]["php_no_map"] > 20 and "/tmp/perf-" not in result.stderr


@pytest.mark.parametrize("flags, release", [
    (['-DVERSION="8.99.1"'], "PHP 8.99.1"),
    (['-DVERSION="8.5.0-dev"'], "PHP 8.5.0 (pre-release)"),
    (["-DTHREADED"], "PHP 8.2.7 (ZTS)"),
    (["-m32"], "PHP 8.2.7 (32-bit)"),
], ids=["newer", "early", "threaded", "narrow"])
def test_build_that_cannot_be_read_is_named_in_a_note(kprof, flags, release):
    program = build_workload(["php/landmarks.c", "hot.c"], "-rdynamic", *flags)
    result = kprof.record("--", program, 0.05)
    assert f"this version or build: {release} (" in result.stderr
    assert result.stats["causes"]["php_unsupported"] and result.folded.count("main", "hot")
