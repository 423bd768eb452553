"""The cost of a profile of Java, beside async-profiler's. Needs micromamba, Maven and wrk."""

import time

from harness import KPROF, WORKLOADS, build_workload, wait_for_cpu
from harness.bench.gaps import compare_in_process
from harness.fleet import Agent, Store, footprint
from harness.runtimes.java import Jdk
from harness.runtimes.java_programs import async_profiler, javac_on_itself, spring_service

RATE_HZ = 99
INTERVAL_SECONDS = 4


def peer_options(bench, hz):
    return [async_profiler(bench.folder,
                           f"start,event=cpu,interval={10**9 // hz},file=peer.collapsed")]


def compare_gaps(bench):
    tools = Jdk.conda(21).home / "bin"
    bench.measure(tools / "javac", "-d", ".", WORKLOADS / "cost/Steady.java")
    compare_in_process(bench, "Java", [tools / "java", "-cp", ".", "Steady"], "async-profiler",
                       lambda hz: peer_options(bench, hz))


def compare_cpu(bench):
    """The same compilation under each. A target's CPU time includes that of kprof's BPF."""
    java, *args = javac_on_itself(bench.folder, "tools/javac/comp/")
    peer, = peer_options(bench, RATE_HZ)
    ours, theirs = bench.alternate(
        lambda: bench.measure(KPROF, "-F", RATE_HZ, "-o", "out.folded", "--", java, *args),
        lambda: bench.measure(java, peer, *args), runs=3, warm_up=False)
    bench.ratio("javac and kprof: CPU", ours.cpu_s, "javac with async-profiler", theirs.cpu_s, "s",
                at_most=1)
    bench.value("javac: kprof's own CPU", ours.own_cpu_s, "s")


def compare_agents(bench):
    """Two agents at once: on Spring under load, and on a C program."""
    service, load = spring_service(bench.folder)
    java = bench.spawn(*service, ready="ready")
    bench.spawn(*load)
    wait_for_cpu(java.pid, 2)
    small = bench.spawn("nice", build_workload("hot.c"), ready="ready")
    agents = {name: Agent(bench.kprof, Store(bench.folder / name), "-F", RATE_HZ, "--interval",
                          INTERVAL_SECONDS, "-p", target.pid)
              for name, target in {"java": java, "c": small}.items()}
    peaks, end = dict.fromkeys(agents, 0), time.monotonic() + 4 * INTERVAL_SECONDS
    while time.monotonic() < end:
        time.sleep(0.25)
        for name, agent in agents.items():
            peaks[name] = max(peaks[name], footprint.memory_bytes(agent.pid))
    stored = bench.kprof("report", "-f", "folded", bench.folder / "java").folded
    assert stored.count("shop.Shop.items (Shop.java)")
    for agent in agents.values():
        agent.stop()
    bench.value("Spring: agent's memory beyond a C program's", peaks["java"] - peaks["c"], "B",
                at_most=15e6)


def run(bench):
    compare_gaps(bench)
    compare_cpu(bench)
    compare_agents(bench)
