"""--alloc and --leaks on programs whose totals are known."""

import re
from pathlib import Path

import pytest

from harness import Folded, build_workload, run, wait_for
from harness.advice import Advice
from harness.allocators import (ALLOCATORS, UNLIMITED, build_with, check_sizes, private_env,
                                record_both, release, site_totals, start_leaky_service)
from harness.process import go_pprof


def check_exactly(kprof, program):
    totals, profiles = record_both(kprof, program, options=("-c", 1))
    for expected, profile in zip(totals, profiles):
        assert expected.total()
        assert site_totals(profile, expected) == expected


@pytest.mark.parametrize("allocator", ALLOCATORS)
def test_each_form_of_c_counts_once(kprof, allocator):
    check_exactly(kprof, build_with(allocator, "heap/forms.c"))


@pytest.mark.parametrize("allocator", ["glibc", "jemalloc", "tcmalloc-static", "mimalloc"])
def test_each_form_of_new_counts_once_and_may_throw(kprof, allocator):
    # Debian builds mimalloc as C, so its operator new aborts.
    flags = ["-std=c++17", *(["-DNEW_ABORTS"] if allocator == "mimalloc" else [])]
    totals, profiles = record_both(kprof, build_with(allocator, "heap/operators.cc", *flags),
                                   options=("-c", 1))
    for expected, profile in zip(totals, profiles):
        assert expected.total()
        # An exception is itself allocated.
        found = site_totals(profile.where(lambda stack: "__cxa_allocate_exception" not in stack),
                            expected)
        assert found == expected


def test_rust_is_covered(kprof):
    check_exactly(kprof, build_workload("heap/vectors.rs", "-O", "-g"))


def test_sampled_totals_are_true_for_all_sizes(kprof):
    check_sizes(kprof, "glibc", rounds=40, margin=0.25)


def test_formats_have_bytes(kprof):
    program = build_with("glibc", "heap/forms.c")
    result = kprof.record("--leaks", "-c", 1, *UNLIMITED, "-o", "a.pb.gz", "-o", "a.svg", "-o",
                          "a.pb.zst", "--", program, env=private_env())
    assert "In all: leaks 48.5 MiB" in result.stderr
    top = run(go_pprof(), "-top", "-unit=B", kprof.folder / "a.pb.gz").stdout
    assert "Type: leaks" in top
    assert re.search(r"^ *50000000B .* leaks_large_calloc$", top, re.MULTILINE)
    assert "leaks_large_calloc (47.68 MiB" in (kprof.folder / "a.svg").read_text()
    assert "47.68 MiB" in kprof("report", "-f", "table", "a.pb.zst").stdout


def test_python_frames_lead_to_a_leaking_extension(kprof, spawn):
    target = start_leaky_service(spawn)
    running = kprof.start_record("-p", target.pid, "--leaks", *UNLIMITED)
    # Its requests are soon over, so kprof must have finished looking for the interpreter.
    threads = list(Path(f"/proc/{running.pid}/task").glob("*/stat"))
    wait_for(lambda: all(") S " in stat.read_text() for stat in threads), "kprof to be idle")
    release(target)
    assert "done\n" in target.stdout
    leaks = running.stop().folded
    leak = leaks.through("handle (service.py)", "audit (service.py)").ending("leaky_remember")
    assert leak.total == pytest.approx(200 * 20_000, rel=0.2)
    assert leak.total > 0.95 * leaks.total
    assert not leaks.count("leaky_transform")


def check_stops(kprof, cause, *command):
    result = kprof.record("--leaks", "--", *command, env=private_env(), status=1)
    assert cause in result.stderr and not result.stdout


@pytest.mark.parametrize("words", [["reset"], ["destroy"], ["reset", "mib"], ["destroy", "mib"]])
def test_leaks_stop_when_an_arena_goes_whole(kprof, words):
    check_stops(kprof, "destroyed a whole heap", build_with("jemalloc", "heap/wholesale.c"), *words)


def test_leaks_stop_when_a_heap_goes_whole(kprof):
    program = build_with("mimalloc", "heap/wholesale.c", "-DMIMALLOC")
    check_stops(kprof, "destroyed a whole heap", program, "destroy")


@pytest.mark.parametrize("words", [["purge"], ["purge", "mib"]])
def test_other_commands_to_an_arena_keep_its_leaks(kprof, words):
    result = kprof.record("--leaks", "-c", 1, "--", build_with("jemalloc", "heap/wholesale.c"),
                          *words, env=private_env())
    assert result.folded.count("allocates") == 10_000


def test_leaks_stop_when_a_live_block_is_allocated_again(kprof):
    check_stops(kprof, "as when free is inlined", build_workload("heap/inlined.c"), "reuse")


@pytest.mark.parametrize("cc, linker", [("gcc", "bfd"), ("clang", "lld")])
def test_leaks_stop_at_an_allocator_that_was_optimised_with_its_callers(kprof, cc, linker):
    program = build_workload("heap/inlined.c", "-flto", f"-fuse-ld={linker}", cc=cc)
    check_stops(kprof, "link-time optimisation", program)
    assert kprof.record("--alloc", "--", program, env=private_env()).folded.count("main") == 1100


def test_managed_heap_is_pointed_out(kprof):
    advice = Advice("to see what grows that heap, record with {}")
    program = build_workload("unwind/busy.go")
    result = kprof.record("--alloc", "--", program, 0.3, env=private_env())
    assert "not the runtime's own heap: Go" in result.stderr
    option, = advice.given_for("managed_heap", result)
    followed = kprof.record(option, "-c", 4096, "--", program, 0.3)
    assert followed.folded.total and not followed.stats["causes"]["managed_heap"]


def test_stripped_static_program_is_pointed_out(kprof):
    program = build_with("glibc-static", "heap/steady.c", "-s")
    result = kprof.record("--alloc", "--", program, 10, 10_000_000)
    assert result.stats["causes"]["no_allocator"] == 1
    assert "No samples" in result.stderr and "in a static program: steady" in result.stderr


def test_32_bit_allocator_is_refused(kprof):
    program = build_workload("heap/narrow.c", "-m32", "-static", "-nostdlib", "-fno-builtin",
                             "-estart")
    result = kprof.record("--alloc", "-d", 0.3, "--", program)
    assert result.stats["causes"]["probe_refused"] == 1
    assert not Folded(result.stdout).total


@pytest.mark.parametrize("words", [("top", "--leaks"), ("--leaks", "--last", "5s")])
def test_leaks_need_an_end(kprof, spawn, words):
    target = spawn("sleep", 60, env=private_env())
    assert "only at a run's end" in kprof(*words, "-p", target.pid, status=2).stderr
