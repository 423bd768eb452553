"""Addresses that other code takes over get that code's names or none, never the former ones."""

import re
from pathlib import Path

from harness import WORKLOADS, run, tool


def test_jvm_s_perf_map_lends_no_names_of_unloaded_classes(kprof, spawn, tmp_path):
    run("javac", "-J-XX:TieredStopAtLevel=1", "-d", tmp_path, WORKLOADS / "jit/Churn.java")
    target = spawn(tool("java"), "-Xmx32m", "-XX:+UseSerialGC", "-XX:ReservedCodeCacheSize=4m",
                   "-XX:TieredStopAtLevel=1", "-Xbatch", "-XX:+PreserveFramePointer",
                   "-XX:CompileCommand=quiet", "-XX:CompileCommand=dontinline,Churn::steady",
                   "-XX:SweeperThreshold=0.01", "-cp", tmp_path, "Churn", ready="ready")
    try:
        result = kprof.record("-U", "--no-interp", "--threads", "-d", 2, "-p", target.pid)
    finally:
        target.kill()
        for name in f"perf-{target.pid}.map", f".java_pid{target.pid}":
            Path("/tmp", name).unlink(missing_ok=True)
    assert result.folded.where(lambda stack: "Churn.steady" in stack[-1]).total

    def is_misnamed(stack):
        named = re.search(r"Churn\$(\d+)", stack[-1])
        return named and not stack[1].startswith(named[1])

    assert not result.folded.where(is_misnamed).total
    assert result.stats["causes"]["jit_reused"]
