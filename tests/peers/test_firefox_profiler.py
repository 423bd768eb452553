"""The Firefox Profiler's own command line loads the export, and finds kprof's figures in it."""

import json
import os

import pytest

from harness import build_workload, run
from harness.conda import conda_prefix
from harness.nodes import npm_packages


@pytest.mark.parametrize("options, per_weight", [([], 1), (["--wall"], 1000)], ids=["cpu", "wall"])
def test_each_function_has_the_same_total(kprof, options, per_weight):
    folded = kprof(*options, "-o", "-", "-o", "run.firefox.json.gz", "--",
                   build_workload("capture/phases.c")).folded
    program = npm_packages("@firefox-devtools/profiler-cli@0.10.0") / ".bin/profiler-cli"
    node = conda_prefix("nodejs-24", "nodejs=24") / "bin"

    def viewer(*words):
        return run(program, *words, cwd=kprof.folder,
                   env={"HOME": str(kprof.folder), "PATH": f"{node}:{os.environ['PATH']}"}).stdout

    viewer("load", "run.firefox.json.gz")
    try:
        functions = json.loads(viewer("thread", "functions", "--json"))["functions"]
    finally:
        viewer("stop")
    totals = {function["name"]: function["totalSamples"] * per_weight for function in functions}
    for name in "main", "early", "late":
        assert totals[name] == pytest.approx(folded.count(name)) and totals[name] > 100
