"""What end-to-end tests, VM tests and benchmarks share. The fixtures are in tests/conftest.py."""

from .folded import Folded
from .kprof import Kprof, Result
from .paths import BUILD, FLAMEGRAPH_PL, KPROF, ROOT, WORKLOADS
from .process import (
    Processes, cpu_seconds, free_port, go_pprof, port_is_open, run, tool, wait_for, wait_for_cpu,
)
from .workload import build_workload

__all__ = [
    "BUILD", "FLAMEGRAPH_PL", "KPROF", "ROOT", "WORKLOADS", "Folded", "Kprof", "Processes",
    "Result", "build_workload", "cpu_seconds", "free_port", "go_pprof", "port_is_open", "run",
    "tool", "wait_for", "wait_for_cpu",
]
