"""kprof diff."""

import re

import pytest

from harness import FLAMEGRAPH_PL, run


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
