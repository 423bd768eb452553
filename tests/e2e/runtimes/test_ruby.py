"""Ruby's methods among the native frames. `make test-runtimes` adds the other versions."""

import json
import re
import shutil

import pytest

from harness import WORKLOADS, Kprof, build_workload, run, wait_for, wait_for_cpu
from harness.runtimes.rubies import IN_RUBY, SCENES, Ruby, scripted

TOUR = ["split", "classes", "callback", "defined", "wide_names", "anonymous", "threads", "forks",
        "fibers", "reads", "compresses", "lengthy", "calls", "reuse", "deep", "nested"]
SPIN = "Object#spin"


@pytest.fixture(scope="module")
def ruby():
    return Ruby.named("debian")


@pytest.fixture(scope="module", params=["interpreter", "yjit"])
def toured(request):
    """A Ruby, and what runs its code."""
    return Ruby.named("debian"), request.param


@pytest.fixture(scope="module")
def tour(toured, tmp_path_factory):
    """One recording of many scenes, also as `with_lines` and as a person is `shown` it."""
    ruby, engine = toured
    kprof = Kprof(tmp_path_factory.mktemp("tour"))
    options = [] if engine == "interpreter" else [f"--{engine}", f"--{engine}-call-threshold=2"]
    if engine == "yjit" and ruby.version == "3.1":
        options.append("--yjit-exec-mem-size=4")  # it fills all of that at its start
    result = kprof.record_promptly("-o", "-", "-o", "tour.pb.zst", "--no-inline", "--",
                                   *ruby.scenes(0.1, *TOUR, options=options))
    result.stdout = result.stdout.replace("ready\n", "")
    result.ruby, result.engine = toured
    result.frames = ruby.frames
    result.with_lines = kprof("report", "--lines", "tour.pb.zst").folded
    result.shown = kprof("report", "--no-runtime", "-f", "folded", "tour.pb.zst").folded
    return result


def at_line(ruby, method):
    lines = SCENES.read_text().splitlines()
    line = [text.endswith(f"# at {method}") for text in lines].index(True) + 1
    return ruby.label(f"Object#{method} (scenes.rb:{line})")


def test_time_is_split_as_the_program_splits_it(tour):
    split = tour.folded.through("ruby_run_node", *tour.frames("<main>", "Object#split", SPIN))
    assert split.share(*tour.frames("Object#large")) == pytest.approx(0.75, abs=0.25)
    assert split.count(*tour.frames("Object#small")) > 5


def test_ruby_frames_take_the_place_of_the_interpreter_and_of_compiled_code(tour):
    spinning = tour.folded.through(*tour.frames(SPIN))
    assert spinning.total > 500 and spinning.self_share(*tour.frames(SPIN)) > 0.5
    assert not spinning.count(re.compile(r"^(rb_vm_exec|vm_exec_core|\[(anon|jit|unknown))"))


@pytest.mark.parametrize("scene, labels", [
    ("classes", ["Shop::Cart.open", "Shop::Cart#total", "EACH", "block in Shop::Cart#total",
                 "EACH", "block (2 levels) in Shop::Cart#total", "Shop::Taxed#tax"]),
    ("callback", ["Array#sort (cfunc)", "Shop::Cart#<=>"]),
    ("defined", ["block in <class:Cart>"]),
    ("wide_names", ["Object#größe_函数"]),
])
def test_calls_are_shown_whole_with_nothing_added(tour, scene, labels):
    """Array#each is written in Ruby in some versions."""
    start = tour.frames(f"Object#{scene}", "Object#repeat", f"block in Object#{scene}")
    stacks = scripted(tour.folded).through(start[0], *tour.frames(SPIN))
    each = re.compile(tour.ruby.label(r"^Array#each \((cfunc|<internal:array>)\)$"))
    rest = [each if label == "EACH" else tour.frames(label)[0] for label in [*labels, SPIN]]
    assert stacks.total > 30
    assert stacks.ending(*start, *rest).total == stacks.total


def test_method_of_an_anonymous_class_is_bare(tour):
    assert tour.folded.count(*tour.frames("Object#anonymous", "nameless", SPIN)) > 30


def test_threads_fibers_and_children_have_their_own_frames(tour):
    for scene, method in ("threads", "in_thread"), ("fibers", "in_fiber"), ("forks", "in_child"):
        stacks = tour.folded.through(*tour.frames(f"Object#{method}", SPIN))
        assert stacks.total > 30 and stacks.share("[truncated]") < 0.1
        assert stacks.share(re.compile(rf"^block .*{scene} \(")) == 1
        assert stacks.share("<main> (scenes.rb)") == (scene == "forks")


def test_native_and_kernel_frames_keep_their_places(tour):
    sort, compare, read, deflate = tour.frames(
        "Array#sort (cfunc)", "Shop::Cart#<=>", "IO#sysread (cfunc)",
        "Zlib::Deflate.deflate (cfunc)")
    assert tour.folded.count(sort, "rb_ary_sort_bang", compare) == tour.folded.count(compare) > 30
    assert tour.folded.count(read, re.compile(r"read_\[k\]")) > 20
    assert tour.shown.count(deflate, "deflate") > 30


def test_default_view_has_only_the_program_s_frames(tour):
    spinning = tour.shown.through(*tour.frames("Object#callback")).ending(*tour.frames(SPIN))
    assert spinning.total > 30
    for stack in spinning.stacks:
        assert stack[1] == "<main> (scenes.rb)"
        assert all(IN_RUBY.search(name) or "sort" in name for name in stack[1:]), stack


def test_code_that_is_moved_or_freed_has_the_name_of_its_time(tour):
    for word in "even", "odd":
        stacks = scripted(tour.folded).through(*tour.frames(f"Object#under_{word}")).stacks
        names = {name for stack in stacks for name in stack if re.match(r"(even|odd)_", name)}
        assert len(names) > 3
        assert all(re.fullmatch(rf"({word}_\d+) \(\1\.rb\)", name) for name in names)


def test_deep_stacks_are_whole(tour):
    whole = scripted(tour.folded.where(lambda stack: "[truncated]" not in stack))
    for method, depth in ("Object#descend", 501), ("Object#nest", 101):
        frame, spin = tour.frames(method, SPIN)
        deep = whole.through(frame, spin)
        assert deep.total > 5 and {stack.count(frame) for stack in deep.stacks} == {depth}


def test_nearly_all_stacks_are_whole_and_have_their_ruby_frames(tour):
    assert tour.folded.share("[truncated]") <= 0.01
    assert tour.stats["causes"]["interp_unreadable"] <= 0.02 * tour.stats["samples"]


def test_lines_are_those_of_the_calls(tour):
    large = tour.with_lines.through(re.compile(r"\blarge \("), re.compile(r"\bspin \("))
    assert large.share(at_line(tour.ruby, "large")) == 1
    assert tour.engine != "interpreter" or large.share(at_line(tour.ruby, "spin")) > 0.9
    assert tour.with_lines.count(tour.ruby.label("Object#long_method (long.rb:402)")) > 30


def as_in_a_backtrace(ruby, stack):
    """Ruby's own labels have no class before 3.4, and it places C methods at their callers."""
    frames = []
    for name in stack:
        label, file, line = re.fullmatch(r"(.*) \((.*?)(?::(\d+))?\)", name).groups()
        if ruby.version < "3.4":
            label = re.sub(r"[A-Z][\w:]*[#.]", "", label)
        is_built_in = file == "cfunc" or (file.startswith("<internal:") and ruby.version >= "4.0")
        frames.append([label, *(frames[-1][1:] if is_built_in else [file, int(line)])])
    return frames


@pytest.mark.parametrize("way", ["once", "again"])
def test_waiting_threads_have_their_names_and_ruby_s_own_backtraces(kprof, spawn, ruby, tmp_path,
                                                                    way):
    """Those that wait once are read from outside, and those that wait again and again by BPF."""
    target = spawn(ruby.program, "--disable-gems", WORKLOADS / "ruby/parked.rb", way,
                   tmp_path / "own", ready="ready")
    folded = kprof.record_interpreter_waits(target.pid, "--threads", "--lines", seconds=0.3).folded
    backtraces = json.loads((tmp_path / "own").read_text())
    assert len(backtraces) == 12
    for name, backtrace in backtraces.items():
        thread = scripted(folded.through(re.compile(f"^{name}")))
        assert thread.stacks, name
        assert as_in_a_backtrace(ruby, max(thread.stacks, key=thread.stacks.get)) == backtrace


def copy_library(ruby, folder):
    """A stripped copy, which LD_PRELOAD puts before the original."""
    run("strip", "-o", folder / ruby.library.name, ruby.library)
    return folder / ruby.library.name


def test_stripped_ruby_is_read_in_a_container(kprof, ruby, tmp_path):
    """Its file is only in its own mount namespace, and it is PID 1 of its own."""
    name = copy_library(ruby, tmp_path).name
    (tmp_path / "inner").mkdir()
    script = f'mount -t tmpfs none inner && cp {name} inner && LD_PRELOAD=inner/{name} exec "$@"'
    result = kprof.record("--", "unshare", "--mount", "--pid", "--fork", "sh", "-c", script, "sh",
                          *ruby.scenes(0.2, "callback"))
    assert result.folded.count(*ruby.frames("Array#sort (cfunc)", "Shop::Cart#<=>", SPIN)) > 50


@pytest.mark.parametrize("is_stripped", [True, False])
def test_collection_is_marked(kprof, ruby, tmp_path, is_stripped):
    library = copy_library(ruby, tmp_path) if is_stripped else ruby.library
    kprof("record", "-o", "r.pb.zst", "--", "env", f"LD_PRELOAD={library}",
          *ruby.scenes(0.1, "collects", "split"))
    shown = kprof("report", "--no-runtime", "-f", "folded", "r.pb.zst").folded
    collects, spin = ruby.frames("block in Object#collects", SPIN)
    assert shown.through(collects, re.compile(r"^(GC\.)?start ")).share("[GC]") > 0.8
    assert shown.count(spin) > 30 and not shown.count(spin, "[GC]")


def test_agent_stores_ruby_frames(kprof, spawn, ruby):
    target = spawn(*ruby.scenes(1000, "callback"), ready="ready")
    agent = kprof.start("agent", "--store", "store", "-F", 499, "-p", target.pid)
    wait_for(agent.is_sampling, "the agent to start")
    wait_for_cpu(target.pid, 0.2)
    agent.stop()
    assert kprof("report", "store").folded.share(*ruby.frames("Shop::Cart#<=>", SPIN)) > 0.8


def test_max_depth_counts_both_kinds_of_frame(kprof, spawn, ruby):
    target = spawn(*ruby.scenes(1000, "deep"), ready="ready")
    result = kprof.record_pid(target.pid, "-U", "--no-inline", "--max-depth", 40, cpu_seconds=0.1)
    cut = result.folded.through("[truncated]", *ruby.frames("Object#descend", SPIN))
    assert cut.total > 20 and max(map(len, cut.stacks)) == 2 + 40
    assert result.stats["causes"]["max_depth"] >= cut.total


def test_unknown_version_gets_native_frames_and_a_note(kprof, ruby, tmp_path):
    library = shutil.copy(ruby.library, tmp_path)
    listing = run("objdump", "-DF", "--disassemble=ruby_version", "-j.rodata", library).stdout
    offset = re.search(r"<ruby_version\S*> \(File Offset: (\w+)\)", listing)
    with open(library, "r+b") as file:
        file.seek(int(offset[1], 16))
        file.write(b"9.9.9\0")
    result = kprof.record("--", "env", f"LD_PRELOAD={library}", *ruby.scenes(0.1, "split"))
    loop = "rb_vm_exec" if ruby.version < "3.3" else re.compile(r"vm_exec|^\[libruby")
    assert result.folded.count("ruby_run_node", loop) > 30 and not result.folded.count(IN_RUBY)
    assert result.stats["causes"]["ruby_unsupported"] > 20
    assert "cannot read this version or build: Ruby 9.9.9 (" in result.stderr


@pytest.mark.parametrize("flag, release", [("-m32", "Ruby 3.4.1 (32-bit)"),
                                           ("-DPATCH_LEVEL=-1", "Ruby 3.4.1 (pre-release)")])
def test_build_that_cannot_be_read_is_named_in_a_note(kprof, flag, release):
    program = build_workload(["ruby/landmarks.c", "hot.c"], "-rdynamic", flag)
    assert f"this version or build: {release} (" in kprof.record("--", program, 0.05).stderr
