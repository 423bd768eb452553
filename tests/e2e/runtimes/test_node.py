"""JavaScript's functions among the native frames. `make test-runtimes` adds the other versions."""

import re
import shutil
import signal
import struct
from pathlib import Path

import pytest

from harness import WORKLOADS, Kprof, run, tool, wait_for
from harness.advice import Advice
from harness.nodes import (
    IN_JAVASCRIPT, OTHER_VERSIONS, SCENES, named_share, node_command, only_frames, scene_line,
)
from harness.nodes import scene_frames as frames

IN_SCENES = re.compile(r"\(scenes\.js\)$")
TOUR = ["split", "members", "callback", "calls", "regexp", "wasm", "closures", "reuse", "worker",
        "deep"]
AS_NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]


@pytest.fixture(scope="module", params=["path", "debian", *OTHER_VERSIONS])
def node(request):
    return node_command(request.param)


@pytest.fixture(scope="module")
def tour(node, tmp_path_factory):
    """One recording of many scenes, also as `with_lines`."""
    kprof = Kprof(tmp_path_factory.mktemp("tour"))
    result = kprof.record("-U", "-F", 999, "-o", "-", "-o", "tour.pb.zst", "--no-inline", "--",
                          *node, "--expose-gc", SCENES, 0.15, *TOUR)
    result.stdout = result.stdout.replace("ready\n", "")
    result.with_lines = kprof("report", "--lines", "tour.pb.zst").folded
    return result


def scene(tour, name):
    """The stacks of one scene's work, with only the frames of scenes.js, from there on."""
    start = frames(name, "repeat")
    stacks = only_frames(tour.folded, IN_SCENES).through(*start)
    found = type(stacks)()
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
    assert sorting.share(*frames("sorting"), "Builtins_ArrayPrototypeSort",
                         *frames(comparison)) == 1


def test_frames_stay_right_while_short_calls_come_and_go(tour):
    assert_only(scene(tour, "calls"), "calling;second;first")
    assert tour.folded.count(*frames("second", "first"), re.compile("^Builtins_LoadIC"))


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
        assert all(re.fullmatch(rf"({word})_\d+ \(\1\.js\)", name) for name in callers)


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
    assert shallow.share(re.compile("^Builtins_.*Handler$")) <= 0.01


def test_lines_are_those_of_the_calls(tour):
    large = tour.with_lines.through(re.compile(r"^large \(scenes\.js:"), re.compile(r"^spin \("))
    assert large.share(f"large (scenes.js:{scene_line('large')})") == 1
    assert large.share(f"spin (scenes.js:{scene_line('spin')})") > 0.5


def own_trace(process):
    """(function, file, line) for each frame of JavaScript that it prints, root first."""
    trace = []
    for text in iter(process.stdout.readline, "parked\n"):
        assert text, "it ended"
        if found := re.fullmatch(r" +at (?:(.+) \()?(.+):(\d+):\d+\)?\n", text):
            trace.append((found[1] or "<anonymous>", Path(found[2]).name, int(found[3])))
    return trace[::-1]


@pytest.mark.parametrize("tier", ["ignition", "sparkplug", "maglev", "turbofan"])
def test_parked_thread_matches_its_own_trace(kprof, spawn, node, tier):
    """A Node without Maglev leaves those functions to the interpreter."""
    is_18 = run(*node, "--version").stdout.startswith("v18")
    target = spawn(*node, "--allow-natives-syntax", WORKLOADS / "node/park.js",
                   "ignition" if tier == "maglev" and is_18 else tier, stdout=-1)
    trace = own_trace(target)
    wait_for(lambda: "futex" in Path(f"/proc/{target.pid}/wchan").read_text())
    folded = kprof.record("--wall", "-U", "--lines", "--no-inline", "-d", 0.1, "-t",
                          target.pid).folded
    stack, = only_frames(folded, re.compile(r" \((?!\S+\.(c|S|h|cc):)\S+\)$")).stacks
    ours = [re.fullmatch(r"(.+) \((.+):(\d+)\)", frame).groups() for frame in stack]
    assert [(file, int(line)) for _, file, line in ours] == [frame[1:] for frame in trace]
    assert [name for name, _, _ in ours[-4:]] == [name for name, _, _ in trace[-4:]]
    for (name, _, _), (theirs, _, _) in zip(ours, trace):
        # V8 puts the receiver's type first, and calls the top of a file anonymous.
        assert (name.rsplit(".")[-1] in theirs) or (name[0] == "<" and "<anonymous>" in theirs)


def test_stripped_node_of_another_user_is_read_in_a_container(kprof, spawn, public_dir):
    """It has another name and is deleted, so V8 must copy its builtins instead of mapping them."""
    program = public_dir / "app"
    run("strip", "-o", program, Path(tool("node")).resolve())
    shutil.copy(SCENES, public_dir)
    script = 'exec 3<app && rm app && exec /proc/self/fd/3 scenes.js 1000 callback'
    target = spawn("unshare", "--pid", "--mount-proc", "--fork", *AS_NOBODY, "sh", "-c", script,
                   ready="ready", cwd=public_dir)
    folded = kprof.record_pid(int(run("pgrep", "-P", target.pid).stdout), "-U", "--no-inline",
                              cpu_seconds=0.2).folded
    assert folded.share(*frames("sorting"), "Builtins_ArrayPrototypeSort", *frames("spin")) > 0.6


def test_frames_are_read_from_copies_of_the_stack_too(kprof, spawn):
    target = spawn("node", SCENES, 1000, "split", ready="ready")
    result = kprof.record_pid(target.pid, "-U", "--no-inline", "--unwind", "copy", cpu_seconds=0.2)
    assert not result.stats["walked_samples"]
    assert result.folded.share(*frames("split", "repeat", "both", "large", "spin")) > 0.4


def test_code_that_is_gone_before_it_is_read_is_counted_and_not_misnamed(kprof):
    running = kprof.start_record("-U", "-F", 999, "--no-inline", "--", "node", SCENES, 0.3, "split",
                                 "members")
    wait_for(lambda: "large" in running.stderr)
    running.process.send_signal(signal.SIGSTOP)
    child = Path("/proc", run("pgrep", "-P", running.pid).stdout.strip())
    wait_for(lambda: ") Z " in (child / "stat").read_text())
    result = running.stop(signal.SIGCONT)
    result.stdout = result.stdout.replace("ready\n", "")
    assert result.stats["causes"]["node_unreadable"] and "--perf-basic-prof" not in result.stderr
    # What was read while it lived still names the later samples.
    assert result.folded.count(*frames("main", "repeat")) > 0.5 * result.folded.total
    assert result.folded.count(*frames("large")) < 0.5 * result.folded.count(*frames("repeat"))


def test_unknown_build_gets_native_frames_and_advice(kprof, tidily, tmp_path):
    """Its file is made to say that it has compressed pointers, which V8 itself never reads."""
    root = tmp_path / "node"
    real = Path(tool("node")).resolve()
    library = re.search(r"/\S*/libnode\.so\S*", run("ldd", real).stdout)
    source = Path(library[0]) if library else real
    symbol = re.search(r"(\w+) . v8dbg_class_Map__instance_type__uint16_t",
                       run("nm", "-D", source).stdout)
    root.mkdir()
    shutil.copy(real, root / "node")
    changed = root / (source.name if library else "node")
    shutil.copy(source, changed)
    section = re.search(r"\.data +PROGBITS +(\w+) (\w+)", run("readelf", "-SW", source).stdout)
    with open(changed, "r+b") as file:
        file.seek(int(symbol[1], 16) - int(section[1], 16) + int(section[2], 16))
        file.write(struct.pack("i", 8))

    def record(node, *flags):
        return kprof.record("-F", 199, "-U", "--no-inline", "--", *tidily, "env",
                            f"LD_LIBRARY_PATH={node.parent}", node, *flags,
                            WORKLOADS / "jit/hot.js", 150)

    unread = record(root / "node")
    assert not unread.stdout.count("(hot.js)")
    Advice("use a usual build of Node 18, 20, 22 or 24 to 26").given_for("node_unsupported", unread)
    Advice("start node with --perf-basic-prof").given_for("node_no_map", unread)
    assert "hot.js:2" in record(root / "node", "--perf-basic-prof").stdout
    assert "inner (hot.js)" in record(real).stdout
