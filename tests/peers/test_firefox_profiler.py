"""The Firefox Profiler's own command line loads the export, and finds kprof's figures in it."""

import json
import os

import pytest

from harness import build_workload, run, wait_for
from harness.conda import conda_prefix
from harness.runtimes.nodes import npm_packages


@pytest.mark.parametrize("options, per_weight",
                         [([], 1), (["--wall"], 1000), (["--wall", "--wakers"], 1000)],
                         ids=["cpu", "wall", "wakers"])
def test_each_function_has_the_same_total(kprof, options, per_weight):
    folded = kprof(*options, "-o", "-", "-o", "run.firefox.json.gz", "--",
                   build_workload("capture/phases.c")).folded
    program = npm_packages("@firefox-devtools/profiler-cli@0.10.0") / ".bin/profiler-cli"
    node = conda_prefix("nodejs-24", "nodejs=24") / "bin"

    def viewer(*words):
        return run(program, *words, "--session", "run", cwd=kprof.folder, status=None,
                   env={"HOME": str(kprof.folder), "PATH": f"{node}:{os.environ['PATH']}"})

    def answer():
        asked = viewer("thread", "functions", "--json")
        return not asked.returncode and asked.stdout

    # The tool gives its daemon half a second to start. A late one goes on, and answers later.
    loading = viewer("load", "run.firefox.json.gz")
    assert not loading.returncode or "may still be running" in loading.stderr, loading.stderr
    try:
        wait_for(answer, "the viewer to load the profile")
        functions = json.loads(answer())["functions"]
    finally:
        viewer("stop")
    totals = {function["name"]: function["totalSamples"] * per_weight for function in functions}
    for name in "main", "early", "late":
        assert totals[name] == pytest.approx(folded.count(name)) and totals[name] > 100
