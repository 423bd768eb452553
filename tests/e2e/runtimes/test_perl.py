"""Perl's subs among the native frames. `make test-runtimes` adds the other versions."""

import re
from pathlib import Path

import pytest

from harness import WORKLOADS, Kprof, build_workload
from harness.advice import Advice
from harness.containers import stored_from_container
from harness.runtimes.perls import SCENES, Perl, perl_only, scene_line
from harness.runtimes.perls import scene_frames as frames

TOUR = ["split_time", "sorts", "callback", "overloads", "calls", "churn", "deep", "formats",
        "forks"]
BLOCK = f"main::__ANON__[{scene_line('block')}]"


@pytest.fixture(scope="module")
def perl():
    return Perl.named("debian")


@pytest.fixture(scope="module")
def tour(perl, tmp_path_factory):
    """One recording of many scenes, also as `with_lines` and as the `table`."""
    kprof = Kprof(tmp_path_factory.mktemp("tour"))
    result = kprof.record_promptly("-o", "-", "-o", "tour.pb.zst", "--no-inline", "--",
                                   *perl.command, SCENES, 0.1, *TOUR,
                                   *["threaded"] * perl.has_threads)
    result.stdout = result.stdout.replace("ready\n", "")
    result.with_lines = kprof("report", "--lines", "tour.pb.zst").folded
    result.table = kprof("report", "-f", "table", "tour.pb.zst").stdout
    return result


def test_time_is_split_as_the_program_splits_it(tour):
    split = tour.folded.through(*frames("<main>", "split_time"))
    assert split.share(*frames("Cart::total", "spin")) == pytest.approx(0.75, abs=0.2)
    assert split.share(*frames("Cart::tax", "spin")) == pytest.approx(0.25, abs=0.2)


def test_perl_frames_take_the_place_of_the_loop(tour):
    split = tour.folded.through(*frames("split_time"))
    assert split.share("perl_run", *frames("<main>")) == 1
    assert not split.count("Perl_runops_standard")


@pytest.mark.parametrize("names", [
    ["<main>", "sorts", "compare"],
    ["<main>", "callback", BLOCK, "visit"],
    ["<main>", "overloads", "Money::text", "destructs", "Guard::DESTROY"],
    ["<main>", "deep", *["descend"] * 301],
    ["<main>", "forks", "child"],
    ["<main>", "formats", "REPORT", "in_format"],
], ids=lambda names: names[-1])
def test_calls_are_shown_whole_with_nothing_added(tour, names):
    stacks = perl_only(tour.folded).through(*frames(names[-1])).ending(*frames("spin"))
    assert stacks.total > 30
    assert set(stacks.stacks) == {tuple(frames(*names, "spin"))}


def test_thread_has_only_its_own_calls(tour, perl):
    stacks = perl_only(tour.folded).through(*frames("in_thread")).ending(*frames("spin"))
    assert stacks.total > 30 if perl.has_threads else not stacks.total
    assert set(stacks.stacks) <= {tuple(frames("in_thread", "spin"))}


@pytest.mark.parametrize("outer, native, inner", [
    ("sorts", "Perl_sortsv_flags", "compare"),
    ("callback", re.compile(r"Util\.so|XS_List"), BLOCK),
    ("overloads", "Perl_amagic_call", "Money::text"),
    ("destructs", "Perl_call_sv", "Guard::DESTROY"),
], ids=["sort", "xs", "overload", "destructor"])
def test_native_frames_lie_between_a_sub_and_what_c_calls_for_it(tour, outer, native, inner):
    stacks = tour.folded.through(*frames(inner, "spin"))
    assert stacks.total > 30 and stacks.share(*frames(outer), native, *frames(inner)) == 1


def test_frames_stay_right_while_calls_come_and_go(tour):
    calling = perl_only(tour.folded).through(*frames("calls"))
    assert calling.count(*frames("tiny")) > 20
    assert {stack[2:] for stack in calling.stacks} <= {(), *zip(frames("tiny", "now"))}


def test_subs_that_are_freed_at_once_keep_their_names(tour):
    churn = tour.folded.through(*frames("churn", "spin"))
    shares = [churn.share("<eval> (eval)", f"Gone::{name} (eval)") for name in ("evn", "odd")]
    assert sum(shares) == pytest.approx(1) and min(shares) > 0.2


def test_nearly_all_stacks_are_whole_and_have_their_perl_frames(tour):
    assert tour.folded.share("[truncated]") <= 0.01
    # Part of perl_clone() has none, and takes as long as the host needs to supply fresh memory.
    cloning = perl_only(tour.folded.through("perl_clone")).stacks[()]
    assert tour.stats["causes"]["interp_unreadable"] - cloning <= 0.01 * tour.stats["samples"]


def test_lines_are_those_of_the_statements(tour):
    total = tour.with_lines.through(re.compile(r"^Cart::total \("), re.compile(r"^main::spin \("))
    assert total.share(f"Cart::total (scenes.pl:{scene_line('Cart::total')})") == 1
    assert total.share(f"main::spin (scenes.pl:{scene_line('main::spin')})") > 0.7


def test_table_starts_with_the_program_s_own_sub(tour):
    rows = [line for line in tour.table.splitlines() if re.match(r" *[\d.]+%", line)]
    assert "main::spin (scenes.pl)" in rows[0], tour.table


def test_code_that_use_runs_is_under_the_files_that_ask_for_it(kprof, perl, tmp_path):
    (tmp_path / "app.pl").write_text("\nuse Outer;\n")
    (tmp_path / "Outer.pm").write_text("package Outer;\nuse Inner;\n1;\n")
    (tmp_path / "Inner.pm").write_text("my $sum; $sum += $_ for 1 .. 4_000_000;\n1;\n")
    folded = kprof.record("--", *perl.command, f"-I{tmp_path}", tmp_path / "app.pl").folded
    assert perl_only(folded).stacks.most_common(1)[0][0] == (
        "<main> (app.pl)", "main::BEGIN (app.pl)", "<require> (Outer.pm)",
        "Outer::BEGIN (Outer.pm)", "<require> (Inner.pm)")


def own_backtrace(path):
    """What caller() gave, root first, in kprof's words. An entry has the place of its caller."""
    entries = [line.split("\t") for line in path.read_text().splitlines()]
    calls, place = [], None
    for name, file, line in [*entries, ("<main>", "", "")]:
        if name == "(eval)":  # a block, which is a part of its sub
            continue
        if place:
            calls.append(f"{name} ({place})")
        place = f"{'eval' if file.startswith('(eval ') else Path(file).name}:{line}"
    return tuple(reversed(calls))


@pytest.mark.parametrize("way", ["once", "again"])
def test_waiting_process_has_the_frames_that_caller_gives(kprof, spawn, perl, tmp_path, way):
    """One that waits once is read from outside, and one that waits again and again by BPF."""
    target = spawn(*perl.command, WORKLOADS / "perl/parked.pl", way, tmp_path / "own",
                   ready="ready")
    result = kprof.record_interpreter_waits(target.pid, "--lines", "--no-inline", seconds=0.15)
    result.stdout = re.sub(r"__ANON__\[\d+]", "__ANON__", result.stdout)
    backtrace, shown = own_backtrace(tmp_path / "own"), perl_only(result.folded)
    assert len(backtrace) == 20
    # Short waits have no frames until kprof has found the interpreter.
    readable = shown.where(bool) if way == "again" else shown
    assert shown.stacks[backtrace] > 0.8 * max(readable.total, 150_000)
    assert result.stats["causes"]["interp_unreadable"] <= 0.2 * result.stats["samples"]


def test_program_of_another_name_is_read_in_a_container_by_the_agent(kprof, spawn):
    folded = stored_from_container(kprof, spawn, "/usr/bin/perl", SCENES, 1000, "callback")
    assert folded.share(*frames("callback", "visit", "spin")) > 0.8


def test_sub_that_an_embedding_program_calls_has_no_main_program_above_it(kprof):
    """The last argument makes kprof load its BPF part beforehand."""
    headers = Perl.named("debian").headers.resolve()
    program = build_workload("perl/embed.c", "-w", "-D_GNU_SOURCE", "-no-pie", "-fno-pie",
                             f"-I{headers}", "-Wl,--no-as-needed",
                             f"-l:libperl.so.{headers.parent.name}")
    folded = kprof.record("--", program, "-e", "sub Cart::total { $x += $_ for 1 .. 4e6 }",
                          "perl").folded
    assert folded.count("main", "Perl_call_sv", "Cart::total (-e)") > 10
    assert not folded.count("<main> (-e)", "Cart::total (-e)")


def test_stack_that_is_cut_keeps_its_innermost_subs(kprof):
    result = kprof.record_promptly("--max-depth", 20, "--", "perl", SCENES, 0.05, "deep")
    result.stdout = result.stdout.replace("ready\n", "")
    assert result.folded.count("[truncated]", *frames(*["descend"] * 10, "spin")) > 20


def test_structures_of_a_build_without_threads_are_read(kprof):
    program = build_workload("perl/unthreaded.c", "-rdynamic", "-w", "-D_GNU_SOURCE",
                             f"-I{Perl.named('debian').headers}")
    folded = kprof.record_promptly("--lines", "--", program).folded
    assert folded.count("<main> (shop.pl:3)", "Cart::total (Cart.pm:12)") > 30


@pytest.mark.parametrize("flag, release", [
    ("-DVERSION=99", "Perl 5.99.1"),
    ('-DOPTIONS="USE_ITHREADS USE_QUADMATH"', "Perl 5.36.1 (USE_QUADMATH)"),
    ("-m32", "Perl 5.36.1 (32-bit)"),
], ids=["newer", "wide", "narrow"])
def test_build_that_cannot_be_read_is_named_in_a_note(kprof, tour, flag, release):
    program = build_workload(["perl/landmarks.c", "hot.c"], "-rdynamic", flag)
    result = kprof.record("--", program, 0.05)
    assert f"this version or build: {release} (" in result.stderr
    assert result.folded.count("main", "hot")
    Advice("use a usual 64-bit build of Perl 5.32 to 5.44").given_for(
        "perl_unsupported", result)
    assert not tour.stats["causes"]["perl_unsupported"]
