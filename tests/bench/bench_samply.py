"""Both captures beside samply, in a guest, since samply needs perf_event_paranoid at 1 or less.

The guest's clock counts instructions, a nanosecond each. So one run is enough, on any host, but
cache misses cost nothing. samply needs micromamba.
"""

import re
import sys

from harness import tool
from harness.conda import conda_prefix
from harness.vm import STEADY, Vm

HZ = 999
INPUT_BYTES = 4_000_000
KPROF = f"kprof -q -F {HZ} --no-inline -o kprof.folded --capture"
PROFILERS = {
    "samply": f"samply record --save-only --unstable-presymbolicate -r {HZ} -o samply.json --",
    "without BPF": f"{KPROF} perf --",
    "with BPF": f"{KPROF} bpf --",
}


def cpu_seconds(vm, profiler=""):
    """The profiler's own, and the target's."""
    target = "bash -c 'xz <input >/dev/null && times'"
    printed = vm.run("bash", "-ec", f"{profiler} {target}; times", timeout=1800).stdout
    times = [60 * int(minutes) + float(seconds)
             for minutes, seconds in re.findall(r"(\d+)m([\d.]+)s", printed)]
    # Each `times` gives the shell's user and system time, and then its children's.
    return sum(times[6:8]) - sum(times[:4]), sum(times[2:4])


def run(bench):
    with Vm("6.1", **STEADY) as vm:
        vm.put(conda_prefix("samply", "samply") / "bin/samply")
        vm.run("ln", "-s", conda_prefix("samply", "samply") / "bin/samply", "/usr/bin")
        for name in "bash", "xz":
            vm.put(tool(name), f"/usr/bin/{name}")
        with open(sys.executable, "rb") as program:
            vm.write("/tmp/input", program.read(INPUT_BYTES))
        vm.run("sysctl kernel.perf_event_paranoid=1")
        _, alone = cpu_seconds(vm)
        costs = {name: cpu_seconds(vm, profiler) for name, profiler in PROFILERS.items()}
    bench.value("in the VM: CPU of xz alone", alone, "s")
    for name, (own, target) in costs.items():
        if name != "samply":
            bench.ratio(f"in the VM, {name}: CPU", own, "samply", costs["samply"][0], "s",
                        at_most=1 if name == "without BPF" else None)
        bench.value(f"in the VM, {name}: slowdown", 100 * (target / alone - 1), "%")
