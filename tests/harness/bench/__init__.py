"""Benchmarks. Each tests/bench/bench_NAME.py has a run(bench), which is given a Bench."""

from .bench import Bench
from .cost import Cost
from .series import Series

__all__ = ["Bench", "Cost", "Series"]
