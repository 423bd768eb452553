"""What the HTML report costs Chromium."""

import json
import os

from ..paths import ROOT
from ..process import run, tool


def browse(bench, page, *actions):
    """Rounds with ACTION_s and ACTION_cpu_s, for "open" and each action of tests/web/measure.js."""
    def once():
        done = run("node", ROOT / "tests/web/measure.js", page, *actions, timeout=300,
                   env={**os.environ, "KPROF_BROWSER": tool("chromium")})
        return json.loads(done.stdout)

    run("make", "web-modules", cwd=ROOT)
    return bench.alternate(once, runs=3, warm_up=False)[0]
