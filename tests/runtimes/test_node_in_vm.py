"""Debian's Node in the VM, on each kernel. `make test-runtimes-arm64` runs this for arm64."""

import re

import pytest

from harness import wait_for
from harness.runtimes.nodes import (
    PARK, SCENES, compare_parked, named_share, only_frames, put_debian_node, scene_frames,
)
from harness.vm import KERNELS, Vm


@pytest.fixture(scope="module", params=KERNELS)
def vm(request):
    with Vm(request.param) as guest:
        guest.node = put_debian_node(guest)
        yield guest
        assert not guest.kernel_fault


def start(vm, word, *args):
    vm.end_processes()
    pid = vm.start(*vm.node, *args, log="/tmp/log")
    wait_for(lambda: word in vm.run("cat /tmp/log").stdout, "Node to start", timeout=900)
    return pid


@pytest.mark.parametrize("tier", ["ignition", "sparkplug", "turbofan"])
def test_node_that_is_parked_matches_its_own_trace(vm, tier):
    pid = start(vm, "parked", "--allow-natives-syntax", vm.put(PARK), tier)
    wait_for(lambda: "futex" in vm.run("cat", f"/proc/{pid}/wchan").stdout)
    folded = vm.record("--wall", "-U", "--lines", "--no-inline", "-d", 1, "-t", pid,
                       timeout=600).folded
    compare_parked(folded, vm.run("cat /tmp/log").stdout)


@pytest.mark.parametrize("scene, chain, leaf", [
    ("calls", ["calling", "second", "first"], "Builtins_LoadIC_Megamorphic (stub)"),
    ("regexp", ["matching"], r"RegExp /(a|b)+c\d/"),
], ids=["calls", "regexp"])
def test_node_skips_no_frame(vm, scene, chain, leaf):
    pid = start(vm, "ready", vm.put(SCENES), 10000, scene)
    result = vm.record("-F", 49, "-U", "--no-inline", "-d", 15, "-t", pid, timeout=600)
    whole = scene_frames("main", scene, "repeat", *chain)
    stacks = only_frames(result.folded, re.compile(r"\(scenes\.js\)$")).through(*whole[:4])
    assert result.stats["walked_samples"] and named_share(result.folded) > 0.95
    assert result.folded.share("[truncated]") < 0.05 and result.folded.count(whole[-1], leaf)
    assert stacks.total > 50
    assert all(list(stack[1:]) == whole[:len(stack) - 1] for stack in stacks.stacks), stacks
