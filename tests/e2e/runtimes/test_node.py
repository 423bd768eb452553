"""JavaScript's functions among the native frames. `make test-runtimes` adds the other versions."""

import itertools
import re
import subprocess
from pathlib import Path

import pytest

from harness import Folded, Kprof, run, wait_for
from harness.runtimes.nodes import (
    IN_JAVASCRIPT, PARK, SCENES, compare_parked, named_share, node_command, only_frames, scene_line,
)
from harness.runtimes.nodes import scene_frames as frames

IN_SCENES = re.compile(r"\(scenes\.js\)$")
TOUR = ["split", "members", "callback", "calls", "regexp", "wasm", "closures", "reuse", "worker",
        "deep"]


@pytest.fixture(scope="module", params=["path", "debian"])
def node(request):
    return node_command(request.param)


@pytest.fixture(scope="module")
def tour(node, tmp_path_factory):
    """One recording of many scenes, also as `with_lines` and `without_runtime`."""
    kprof = Kprof(tmp_path_factory.mktemp("tour"))
    result = kprof.record_promptly("-U", "-F", 999, "-o", "-", "-o", "tour.pb.zst", "--no-inline",
                                   "--", *node, "--expose-gc", SCENES, 0.15, *TOUR)
    result.stdout = result.stdout.replace("ready\n", "")
    result.with_lines = kprof("report", "--lines", "tour.pb.zst").folded
    result.without_runtime = kprof("report", "--no-runtime", "tour.pb.zst").folded
    return result


def scene(tour, name):
    """The stacks of one scene's work, with only the frames of scenes.js, from there on."""
    start = frames(name, "repeat")
    stacks = only_frames(tour.folded, IN_SCENES).through(*start)
    found = Folded()
    for stack, count in stacks.stacks.items():
        found.stacks[tuple(name.removesuffix(" (scenes.js)")
                           for name in stack[stack.index(start[1]) + 1:])] += count
    return found


def assert_only(stacks, *chains):
    """Each stack is the start of one of the chains, and each chain is seen whole."""
    chains = [tuple(chain.split(";")) for chain in chains]
    stacks = stacks.where(lambda stack: "cpuSeconds" not in stack)
    true = stacks.where(lambda stack: any(stack == chain[:len(stack)] for chain in chains))
    # The rest have a marked gap, where the collector was quicker than kprof.
    assert true.total >= 0.95 * stacks.total, stacks
    assert all(stacks.stacks[chain] for chain in chains), stacks


def test_time_is_split_as_the_program_measures_it(tour):
    split = scene(tour, "split").through("spin")
    measured = float(re.search(r"large ([\d.]+)", tour.stderr)[1])
    assert split.share("both", "large", "spin") == pytest.approx(measured, abs=0.15)
    assert split.share("both", "small", "spin") == pytest.approx(1 - measured, abs=0.15)


def test_members_have_their_class_before_them(tour):
    assert_only(scene(tour, "members"), "use;Cart;spin", "use;Cart.total;spin",
                "use;Cart.get size;spin", "use;Cart.größe_函数;spin", "use;Shelf.count;spin")


def test_builtin_lies_between_a_caller_and_its_anonymous_callback(tour):
    comparison = f"<anonymous:{scene_line('comparison')}>"
    sorting = tour.folded.through(*frames("sorting", comparison, "spin"))
    assert sorting.total > 30
    assert sorting.share(*frames("sorting"), "Builtins_ArrayPrototypeSort (stub)",
                         *frames(comparison)) == 1


def test_frames_stay_right_while_short_calls_come_and_go(tour):
    assert_only(scene(tour, "calls"), "calling;second;first")
    assert tour.folded.count(*frames("second", "first"), re.compile("^Builtins_LoadIC"))


def test_builtins_count_as_their_caller_when_the_runtime_is_hidden(tour):
    calling = tour.without_runtime.through(*frames("calling"))
    assert calling.total > 30 and not calling.count(re.compile("^Builtins_"))


def test_regular_expression_is_named_by_its_pattern(tour):
    matching = tour.folded.through(*frames("matching"))
    assert matching.self_share(r"RegExp /(a|b)+c\d/") > 0.5


def test_webassembly_is_marked(tour):
    assert tour.folded.through(*frames("counting")).self_share("[WebAssembly]") > 0.5


def test_closures_that_the_collector_moves_keep_their_names(tour):
    closures = scene(tour, "closures").through("litter")
    assert_only(closures, "nesting;red;green;litter")


def test_function_at_a_reused_address_has_the_name_of_its_time(tour):
    named = only_frames(tour.folded, IN_JAVASCRIPT)
    for word, callee in ("evn", "underEven"), ("odd", "underOdd"):
        callers = {stack[-3] for stack in named.ending(*frames(callee, "spin")).stacks}
        callers -= set(frames("compiling"))  # its callee was freed first, and is a gap
        assert len(callers) > 5
        assert all(re.fullmatch(rf"({word})_\d+ \(\1\.js\)", name) for name in callers), callers


def test_worker_thread_is_read(tour):
    assert_only(scene(tour, "inWorker"), "small;spin")


def test_stack_too_deep_to_copy_is_whole(tour):
    deep = tour.folded.through(*frames("deep", "descend", "spin"))
    assert deep.total > 30
    assert {stack.count(*frames("descend")) for stack in deep.stacks} == {901}
    assert not deep.count("[truncated]")


def test_nearly_all_frames_are_named_and_the_interpreter_is_not_seen(tour):
    shallow = tour.folded.where(lambda stack: "descend (scenes.js)" not in stack)
    assert shallow.share("[truncated]") <= 0.01 and named_share(shallow) >= 0.98
    assert shallow.share(re.compile("^Builtins_.*Handler")) <= 0.01


def test_lines_are_those_of_the_calls(tour):
    large = tour.with_lines.through(re.compile(r"^large \(scenes\.js:"), re.compile(r"^spin \("))
    assert large.share(f"large (scenes.js:{scene_line('large')})") == 1
    assert large.share(f"spin (scenes.js:{scene_line('spin')})") > 0.5


@pytest.mark.parametrize("tier", ["ignition", "sparkplug", "maglev", "turbofan"])
def test_parked_thread_matches_its_own_trace(kprof, spawn, node, tier):
    """A Node without Maglev leaves those functions to the interpreter."""
    is_18 = run(*node, "--version").stdout.startswith("v18")
    target = spawn(*node, "--allow-natives-syntax", PARK,
                   "ignition" if tier == "maglev" and is_18 else tier, stdout=subprocess.PIPE)
    trace = "".join(itertools.takewhile(lambda line: line != "parked\n", target.stdout))
    wait_for(lambda: "futex" in Path(f"/proc/{target.pid}/wchan").read_text())
    compare_parked(kprof.record("--wall", "-U", "--lines", "--no-inline", "-d", 0.1, "-t",
                                target.pid).folded, trace)
