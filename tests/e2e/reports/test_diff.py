"""kprof diff."""

import re
import signal
from datetime import datetime, timezone

import pytest

from harness import FLAMEGRAPH_PL, build_workload, run, wait_for, wait_for_cpu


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
