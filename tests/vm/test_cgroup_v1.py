"""Targets and labels on hosts with cgroup v1, alone or beside v2, with BPF and without.

CI runs a part. `make test-cgroups` runs every check on each layout and kernel.
"""

import os

import pytest

from harness import build_workload
from harness.vm import KERNELS

IS_THOROUGH = bool(os.environ.get("KPROF_ALL_CGROUPS"))

CONTAINER = "c0ffee" + "0" * 58
UNIT = "system.slice/shop.service"
# systemd keeps units in its own hierarchy and, on a hybrid host, in v2. A container is in every
# hierarchy of v1, and older runtimes leave it in their own unit in v2.
LAYOUT = f"""
    set -e
    umount /sys/fs/cgroup && mount -t tmpfs none /sys/fs/cgroup && cd /sys/fs/cgroup
    for options in cpu,cpuacct pids perf_event none,name=systemd; do
        name=${{options#*=}}
        mkdir $name && mount -t cgroup -o $options cgroup $name
        mkdir -p $name/docker/{CONTAINER}
    done
    mkdir -p systemd/{UNIT}/part
    if [ $0 = hybrid ]; then
        mkdir unified && mount -t cgroup2 cgroup2 unified
        mkdir -p unified/{UNIT}/part unified/system.slice/containerd.service unified/own
    fi
"""
# run-in PATTERNS COMMAND...: at a low priority, so that kprof starts quickly.
RUN_IN = """#!/bin/sh
cd /sys/fs/cgroup
for folder in $1; do [ ! -d $folder ] || echo $$ >$folder/cgroup.procs; done
renice -n 19 -p $$
shift && exec "$@"
"""
# Waits until each of the processes has run for another tenth of a second.
UNTIL_ALL_RAN = """
    ticks() { cut -d ' ' -f 14 /proc/$1/stat; }
    for pid; do
        goal=$(($(ticks $pid) + 10))
        while [ $(ticks $pid) -lt $goal ]; do sleep 0.2; done
    done
"""
# Once kprof samples, holds it still while a loop starts and ends whole processes, and then ends it.
HOLD_FOR_ROUNDS = """
    rounds() {
        goal=$(($(wc -l </tmp/rounds) + 3))
        while [ $(wc -l </tmp/rounds) -lt $goal ]; do sleep 0.2; done
    }
    until grep -qs drain /proc/$(pidof kprof)/task/*/comm; do sleep 0.2; done
    rounds
    kill -STOP $(pidof kprof)
    rounds
    kill -CONT $(pidof kprof)
    kill -INT $(pidof kprof)
"""
PLACES = {"in-unit": f"*/{UNIT}/part", "outside": "unified/own",
          "in-container": f"*/docker/{CONTAINER} unified/system.slice/containerd.service"}

pytestmark = pytest.mark.parametrize("kernel_version", KERNELS if IS_THOROUGH else KERNELS[:1])
each_capture = pytest.mark.parametrize("capture", ["bpf", "perf"])


class Host:
    """A guest with that layout, and a busy program in each of PLACES."""

    def __init__(self, vm, layout, capture):
        self.vm, self.layout, self.capture, self.pids = vm, layout, capture, []
        vm.run("sh", "-c", LAYOUT, layout)
        vm.write("/usr/bin/run-in", RUN_IN)
        vm.put(build_workload("hot.c"), "/usr/bin/hot")
        vm.run("cd /usr/bin; chmod +x run-in" + "".join(f"; ln hot {name}" for name in PLACES))
        for name, place in PLACES.items():
            self.pids.append(vm.start("run-in", place, name, log=name))
        logs = " ".join(PLACES)
        started = vm.run(f"for log in {logs}; do until [ -s $log ]; do sleep 0.1; done; done; "
                         f"cat {logs}")
        assert started.stdout == "ready\n" * len(PLACES)

    def record(self, *args):
        return self.vm.record("-F", 99, "-U", "--no-inline", *args, capture=self.capture)

    def record_some(self, *target):
        """On a crowded machine, the guest may hardly run during a short recording."""
        for seconds in 1, 4, 16:
            result = self.record(*target, "-d", seconds)
            if result.stats["samples"] >= 10:
                break
        return result

    def programs(self, *target):
        return {stack[0] for stack in self.record_some(*target).folded.stacks}


@pytest.fixture(params=["v1", "hybrid"] if IS_THOROUGH else ["v1"])
def host(boot_vm, capture, request):
    return Host(boot_vm(), request.param, capture)


def groups_of(folded):
    """Each busy program's values of the label at the root."""
    return {name: {stack[0].partition("=")[2] for stack in folded.stacks if stack[1] == name}
            for name in PLACES}


@each_capture
def test_unit_and_labels(host):
    assert host.programs("--unit", "shop") == {"in-unit"}
    groups = groups_of(host.record("-a", "--group-by", "cgroup", "--", "sh", "-c", UNTIL_ALL_RAN,
                                   "sh", *host.pids).folded)
    assert groups == {"in-unit": {f"/{UNIT}/part"}, "in-container": {f"/docker/{CONTAINER}"},
                      "outside": {"/own" if host.layout == "hybrid" else "/"}}
    if host.capture == "perf":
        assert host.programs("--name", "outside") == {"outside"}


@each_capture
class TestThoroughly:
    __test__ = IS_THOROUGH

    def test_container_and_cgroup_of_any_hierarchy(self, host):
        assert host.programs("--container", "c0ffee") == {"in-container"}
        assert host.programs("--cgroup", f"/{UNIT}") == {"in-unit"}
        accounted = host.record_some("--cgroup", "/sys/fs/cgroup/cpu,cpuacct/docker")
        assert accounted.folded.share("in-container") == 1
        assert accounted.stats["target_cpu_seconds"] > 0

    def test_agent_labels_services(self, host):
        vm = host.vm
        agent = vm.start("kprof", "agent", "--capture", host.capture, "--store", "store", "-F", 99,
                         "--interval", 2, log="agent")
        vm.run(f"until ls store/*/*.pb.zst; do kill -0 {agent} || exit 1; sleep 1; done")
        vm.run("sh", "-c", UNTIL_ALL_RAN, "sh", *host.pids)
        vm.end(agent, *host.pids)
        assert groups_of(vm.run("kprof report store --group-by service_name").folded) == {
            "in-unit": {"shop"}, "in-container": {"in-container"}, "outside": {"outside"}}
        assert groups_of(vm.run("kprof report store --group-by container_id").folded)[
            "in-container"] == {CONTAINER}

    def test_brief_children_stay_in_their_cgroup(self, host):
        host.vm.end(*host.pids)
        host.vm.run("touch", "/tmp/rounds")
        host.vm.start("run-in", PLACES["in-unit"], "sh", "-c",
                      "while :; do hot 0.05; echo >>/tmp/rounds; done")
        host.vm.start("run-in", "nowhere", "sh", "-c", "while :; do outside 0.01; done")
        host.vm.start("sh", "-c", HOLD_FOR_ROUNDS)
        result = host.record("--unit", "shop", "-d", 120)
        assert result.folded.count("hot") and not result.folded.count("outside")
        # In both layouts v1 has perf's controller, so perf tells no cgroup of v2.
        assert bool(result.stats["causes"]["cgroup_of_parent"]) == (host.capture == "perf")
