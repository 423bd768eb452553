"""The Firefox Profiler's own command line loads the export, and finds kprof's figures in it."""

import json
import os
import re
import signal

import pytest

from harness import build_workload, run, wait_for
from harness.conda import conda_prefix
from harness.nodes import npm_packages


@pytest.mark.parametrize("options, per_weight",
                         [([], 1), (["--wall"], 1000), (["--wall", "--wakers"], 1000)],
                         ids=["cpu", "wall", "wakers"])
def test_each_function_has_the_same_total(kprof, options, per_weight):
    folded = kprof(*options, "-o", "-", "-o", "run.firefox.json.gz", "--",
                   build_workload("capture/phases.c")).folded
    program = npm_packages("@firefox-devtools/profiler-cli@0.10.0") / ".bin/profiler-cli"
    node = conda_prefix("nodejs-24", "nodejs=24") / "bin"

    def viewer(*words, status=0):
        return run(program, *words, cwd=kprof.folder, status=status,
                   env={"HOME": str(kprof.folder), "PATH": f"{node}:{os.environ['PATH']}"})

    def is_loaded():
        """The tool gives its daemon half a second to start, and leaves a late one behind."""
        errors = viewer("load", "run.firefox.json.gz", status=None).stderr
        late = re.search(r"may still be running as pid (\d+)", errors)
        if late:
            os.kill(int(late[1]), signal.SIGKILL)
        return not late

    wait_for(is_loaded, "the viewer to start")
    try:
        functions = json.loads(viewer("thread", "functions", "--json").stdout)["functions"]
    finally:
        viewer("stop")
    totals = {function["name"]: function["totalSamples"] * per_weight for function in functions}
    for name in "main", "early", "late":
        assert totals[name] == pytest.approx(folded.count(name)) and totals[name] > 100
