"""kprof diff."""

import re
import signal
from datetime import datetime, timezone

import pytest

from harness import FLAMEGRAPH_PL, Kprof, build_workload, go_pprof, run, wait_for, wait_for_cpu


@pytest.fixture
def write(kprof):
    def write_counts(name, **counts):
        lines = [f"app;main;{function} {count}\n" for function, count in counts.items()]
        (kprof.folder / name).write_text("".join(lines))
        return name
    return write_counts


def test_fail_above_needs_growth_beyond_both_the_limit_and_noise(kprof, write):
    old, new = write("old", parse=3000, draw=7000), write("new", parse=800, draw=1200)
    failed = kprof("diff", old, new, "--fail-above", "9.5%", "-f", "table", status=3)
    assert "self share of parse went from 30.00% to 40.00%" in failed.stderr
    assert re.search(r"30.00% +40.00% +\+10.00 .* parse\n", failed.stdout)
    kprof("diff", old, new, "--fail-above", 10)
    few = kprof("diff", old, write("few", parse=8, draw=12), "--fail-above", 0, "-f", "table")
    assert re.search(r"30.00% +40.00% +~\+10.00 .* parse\n", few.stdout)
    kprof("diff", old, write("longer", parse=30000, draw=70000), "--fail-above", 0)


def test_flamegraph_pl_draws_two_columns_in_red_and_blue(kprof, write):
    text = kprof("diff", write("old", parse=3, draw=7), write("new", parse=40, draw=60)).stdout
    assert text == "app;main;draw 70 60\napp;main;parse 30 40\n"
    drawn = run("perl", FLAMEGRAPH_PL, input=text).stdout
    assert re.search(r'parse \(40 samples, 40.00%; \+10.00%\)</title><[^>]*"rgb\(255,0,0', drawn)
    assert re.search(r'draw \(60 samples, 60.00%; -10.00%\)</title><[^>]*"rgb\(0,0,255', drawn)


@pytest.mark.parametrize("words, status, cause", [
    (["old"], 2, "give two profiles"),
    (["old", "old", "-o", "x.pb.gz"], 2, "cannot hold a comparison"),
    (["old", "old", "--fail-above", "lots"], 2, "a percentage"),
    (["old", "--before", "yesterday"], 2, "neither KEY=VALUE nor a range"),
    (["old", "--before", "1h..2h"], 2, "ends before it starts"),
    (["old", "old", "--by", "time"], 1, "old does not say how long it ran"),
    (["old", "old", "--focus", "typo", "--fail-above", 1], 1, "old has no samples that match"),
])
def test_a_comparison_that_cannot_be_made_is_refused(kprof, write, words, status, cause):
    write("old", parse=3)
    assert cause in kprof("diff", *words, status=status).stderr


def test_one_store_is_compared_by_label_and_by_time(kprof, spawn):
    def store_samples_of(name):
        target = spawn(build_workload("hot.c", name=name), ready="ready")
        agent = kprof.start("agent", "--store", "store", "-p", target.pid, "-F", 999, "--interval",
                            "1s", "--label", f"version={name}")
        wait_for(agent.is_sampling, "the agent to start sampling")
        wait_for_cpu(target.pid, 0.1)
        agent.stop(signal.SIGTERM)
        target.kill()

    store_samples_of("old")
    between = datetime.now(timezone.utc).isoformat()
    store_samples_of("new")
    by_label = kprof("diff", "store", "--before", "version=old", "--after", "version=new").stdout
    by_time = kprof("diff", "store", "--before", f"..{between}", "--after", f"{between}..").stdout
    assert by_time == by_label
    assert re.search(r"^old;.*;hot [1-9]\d* 0$", by_label, re.M)
    assert re.search(r"^new;.*;hot 0 [1-9]\d*$", by_label, re.M)


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """Recordings of whole runs, each with known times in its two functions."""
    folder = tmp_path_factory.mktemp("runs")
    named, stripped = build_workload("two_jobs.c"), build_workload("two_jobs.c", "-s")
    for name, *command in [
            ("base", named, 0.3, 0.15), ("slow", named, 0.6, 0.15), ("fast", named, 0.1, 0.15),
            ("stripped", stripped, 0.3, 0.15),
            ("added", build_workload("two_jobs.c", "-s", "-DWITH_EXTRA"), 0.3, 0.15),
            ("cut", "-d", 0.2, named, 9, 9)]:
        Kprof(folder).run("-f", "recording", "-o", name, *command)
    return folder


def test_whole_runs_compare_by_time(kprof, runs):
    slow = kprof("diff", "base", "slow", "--fail-above", 30, "-q", cwd=runs, status=3)
    assert "Compared by time" in slow.stderr and "self time of parse went from" in slow.stderr
    before, after = re.search(r";parse (\d+) (\d+)$", slow.stdout, re.M).groups()
    assert int(after) / int(before) == pytest.approx(2, abs=0.5)
    assert "Passed" in kprof("diff", "base", "fast", "--fail-above", 15, cwd=runs).stderr
    by_share = kprof("diff", "base", "fast", "--fail-above", 15, "--by", "share", cwd=runs,
                     status=3)
    assert "share of draw" in by_share.stderr and "when one function shrinks" in by_share.stderr


def test_a_sum_of_runs_compares_by_its_mean(kprof, runs):
    kprof("report", runs / "base", runs / "base", runs / "base", "-o", "thrice.pb.zst")
    assert "(+0.0%)" in kprof("diff", runs / "base", "thrice.pb.zst", "--fail-above", 0).stderr


def test_a_run_that_was_cut_short_compares_by_share_or_in_cores(kprof, runs):
    assert "Compared by share" in kprof("diff", "base", "cut", cwd=runs).stderr
    assert " cores before" in kprof("diff", "base", "cut", "--by", "time", cwd=runs).stderr


@pytest.mark.parametrize("by", ["time", "share"])
def test_offsets_in_two_stripped_builds_are_not_compared(kprof, runs, by):
    gate = ["--by", by, "--fail-above", 20]
    moved = kprof("diff", "stripped", "added", *gate, cwd=runs)
    assert "cannot compare functions within two_jobs" in moved.stderr
    assert "[two_jobs+0x" in kprof("diff", "stripped", "stripped", *gate, cwd=runs).stdout
    kprof("diff", "base", "added", *gate, cwd=runs)


def test_offsets_that_moved_onto_each_other_in_text_are_not_compared(kprof, write):
    old = write("old", **{"[app+0x100]": 700, "[app+0x140]": 300})
    new = write("new", **{"[app+0x140]": 700, "[app+0x180]": 300})
    assert kprof("diff", old, new, "--fail-above", 1).stdout == "app;main;[app] 1000 1000\n"


@pytest.mark.parametrize("period", [250, 1000, 1e6 / 999, 1e6 / 99, 250000, 1e9 / 99, 761234.567])
@pytest.mark.parametrize("name", ["text", "pprof"])
def test_times_and_periods_are_not_taken_for_samples(kprof, write, period, name):
    def of(parse, draw):
        path = write(f"{parse}", parse=round(parse * period), draw=round(draw * period))
        if name == "pprof":
            kprof("report", path, "-o", "ours.pb.gz")
            run(go_pprof(), "-proto", "-symbolize=none", "-output", path, "ours.pb.gz",
                cwd=kprof.folder)
        return path

    passed = kprof("diff", of(48, 52), of(52, 48), "--fail-above", 1).stderr
    assert "parse went from 48.00% to 52.00%, which is noise only if the values are times" in passed
    if name == "text":
        kprof("diff", of(20, 80), of(80, 20), "--fail-above", 1, status=3)


@pytest.mark.parametrize("others", [
    {"sleep;[waiting for CPU]": 7, "read": 131, "poll": 2, "write": 4093},
    {**{f"once{i}": 1001 for i in range(4)}, **{f"wait{i}": 1 + 37 * i for i in range(12)}},
], ids=["waits", "a period among other times"])
def test_microseconds_without_a_common_divisor_are_not_taken_for_samples(kprof, write, others):
    def of(parse, draw):
        return write(f"{parse}", parse=parse * 1001, draw=draw * 1001, **others)

    assert "are estimates" in kprof("diff", of(48, 52), of(52, 48), "--fail-above", 1).stderr
    kprof("diff", of(20, 80), of(80, 20), "--fail-above", 1, status=3)


def test_many_real_samples_stay_samples(kprof, write):
    rare = {f"rare{i}": 1 for i in range(10)}
    kprof("diff", write("old", parse=480_000, draw=520_000, **rare),
          write("new", parse=520_000, draw=480_000, **rare), "--fail-above", 1, status=3)
    kprof("diff", write("round", parse=48_000, draw=52_000), write("odd", parse=521, draw=279),
          "--fail-above", 1, status=3)
