"""What needs conda-forge: py-spy as a second opinion, and builds that kprof must not read."""

import math
import re

import pytest

from harness import WORKLOADS, Folded, run
from harness.pythons import OTHER_VERSIONS, Python, py_spy


@pytest.mark.parametrize("name", ["debian", *OTHER_VERSIONS])
def test_shares_agree_with_py_spy_and_stacks_are_whole(kprof, spawn, tmp_path, name):
    target = spawn(Python.named(name).program, WORKLOADS / "python/mix.py", 5, ready="ready")
    # Both watch the same seconds, because the true shares drift with the machine's load.
    running = kprof.start_record("-p", target.pid, "-F", 999)
    # At 200 Hz py-spy's shares scatter nearly twice as much as independent samples would.
    run(py_spy(), "record", "-p", target.pid, "-d", 12, "-r", 100, "-f", "raw",
        "-o", tmp_path / "spy")
    ours = running.stop()
    theirs = Folded((tmp_path / "spy").read_text())
    for function in "arithmetic", "serialise", "order", "recurse":
        frame = re.compile(rf"^{function} \(.*mix\.py")
        share = theirs.share(frame)
        error = math.sqrt(share * (1 - share) * (1 / theirs.total + 1 / ours.folded.total))
        assert ours.folded.share(frame) == pytest.approx(share, abs=4 * error), function
    assert ours.folded.share("_start", "<module> (mix.py)", "serve (mix.py)") >= 0.99
