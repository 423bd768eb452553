"""The instruments of `make bench`."""

import pytest

from harness import build_workload
from harness.bench import Bench


@pytest.fixture
def bench(tmp_path):
    made = Bench(tmp_path, runs=3)
    yield made
    made.close()


def test_cost_is_the_programs_and_not_the_benchmarks(bench):
    ballast = b"x" * 100_000_000
    cost = bench.measure("sh", "-c", f"{build_workload('hot.c')} 0.2; true")
    assert cost.stdout == "ready\n"
    assert cost.own_cpu_s < 0.1 < 0.19 < cost.cpu_s < 0.5
    assert cost.peak_rss_bytes < len(ballast) / 10


def test_ratio_is_the_median_of_each_rounds_ratio(bench):
    ours, theirs = bench.alternate(iter([1, 10, 30]).__next__, iter([4, 20, 30]).__next__,
                                   warm_up=False)
    bench.ratio("within", ours, "peer", theirs, at_most=0.5)
    bench.ratio("beyond", ours, "peer", theirs, at_most=0.4)
    assert [row.met for row in bench.rows] == [True, False]
