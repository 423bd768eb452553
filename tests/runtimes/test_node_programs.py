"""tsc and an Express server, with no flag, and beside V8's own profiler."""

import json
import math
import os
import re
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from harness import wait_for_cpu
from harness.runtimes.nodes import (
    IN_JAVASCRIPT, RELEASES, SCENES, SERVER, named_share, node_command, npm_modules,
    scene_frames, tsc_arguments,
)

COLLECTING = re.compile(r"Heap::CollectGarbage")


@pytest.fixture(params=["path", *RELEASES])
def node(request):
    return node_command(request.param)


def assert_whole_and_named(result):
    whole = result.stats["complete_stacks"] / result.stats["samples"]
    print(f"{result.stats['samples']} samples: {whole:.2%} whole, "
          f"{named_share(result.folded):.2%} of JavaScript's frames named")
    assert whole >= 0.99 and named_share(result.folded) >= 0.99, result.stats


def test_tsc_is_whole_and_named(kprof, node):
    result = kprof.record("-U", "-F", 499, "--no-inline", "--", *node, *tsc_arguments(kprof.folder))
    assert_whole_and_named(result)
    assert result.folded.share("executeCommandLine (_tsc.js)", "checkSourceFile (_tsc.js)") > 0.1


def test_express_under_load_is_whole_and_named(kprof, spawn, node):
    server = spawn(*node, SERVER, stdout=subprocess.PIPE,
                   env={**os.environ, "NODE_PATH": str(npm_modules())})
    spawn(*node, SERVER, "load", server.stdout.readline().strip())
    wait_for_cpu(server.pid, 0.5)
    result = kprof.record_pid(server.pid, "-U", "--no-inline", cpu_seconds=1.5)
    assert_whole_and_named(result)
    assert result.folded.share("parserOnIncoming (node:_http_server)", "handle (layer.js)") > 0.1


def test_shares_are_within_3_points_of_the_program_s_timers(kprof, node):
    result = kprof.record("-U", "-F", 999, "--no-inline", "--", *node, SCENES, 2.5, "split")
    result.stdout = result.stdout.replace("ready\n", "")
    large, small = (result.folded.count(*scene_frames("both", name)) for name in ("large", "small"))
    measured = float(re.search(r"large ([\d.]+)", result.stderr)[1])
    print(f"large: {large / (large + small):.1%} of samples, {measured:.1%} by its timers")
    assert large / (large + small) == pytest.approx(measured, abs=0.03)


def counts_by_v8(path):
    """Samples by innermost function, as (name without a class, file)."""
    profile = json.loads(path.read_text())
    nodes = {node["id"]: node for node in profile["nodes"]}
    parents = {child: node for node in nodes.values() for child in node.get("children", ())}
    counts = Counter()
    for node in map(nodes.get, profile["samples"]):
        while node and not node["callFrame"]["url"]:
            node = parents.get(node["id"])
        if node:
            frame = node["callFrame"]
            counts[frame["functionName"].rsplit(".")[-1], Path(frame["url"]).name] += 1
    return counts


def counts_by_kprof(folded):
    """The same. V8 counts the collector apart from the function that it interrupts."""
    counts = Counter()
    for stack, count in folded.stacks.items():
        functions = list(filter(IN_JAVASCRIPT.search, stack))
        if functions and not any(map(COLLECTING.search, stack)):
            name, file = functions[-1][:-1].rsplit(" (", 1)
            counts["" if name.startswith("<") else name.rsplit(".")[-1], file] += count
    return counts


def test_top_twenty_of_tsc_agree_with_v8_s_profiler(kprof, node):
    """Both watch one run. The margin is four standard errors, and half a point."""
    result = kprof.record("-U", "-F", 999, "--no-inline", "--", *node, "--cpu-prof",
                          "--cpu-prof-name=v8.json", *tsc_arguments(kprof.folder))
    ours, theirs = (Counter({key: count for key, count in counts.items() if key[1] == "_tsc.js"})
                    for counts in (counts_by_kprof(result.folded),
                                   counts_by_v8(kprof.folder / "v8.json")))
    apart = []
    for key in dict(ours.most_common(20)) | dict(theirs.most_common(20)):
        mine, other = ours[key] / ours.total(), theirs[key] / theirs.total()
        error = math.sqrt(max(mine, other) * (1 / ours.total() + 1 / theirs.total()))
        print(f"{mine:6.2%} {other:6.2%} {abs(mine - other) / error:4.1f} errors {key[0]}")
        if abs(mine - other) > 4 * error + 0.005:
            apart.append(key)
    assert not apart
