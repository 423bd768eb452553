"""The agent's steady cost at its defaults, with every core busy. AGENT_SECONDS=60 sets the time."""

import os
import time

from harness import free_port, port_is_open, wait_for
from harness.cgroup import Cgroup
from harness.fleet import Agent, Store, footprint, start_cluster


def start_load(bench, cgroup):
    """Redis under its own benchmark, and a compressor for each core: varied, stripped code."""
    port = free_port()
    bench.spawn(*cgroup.command("redis-server", "--bind", "127.0.0.1", "--port", port, "--save", "",
                                "--logfile", "redis.log"), cwd=bench.folder)
    wait_for(lambda: port_is_open(port), "Redis to start")
    bench.spawn(*cgroup.command("sh", "-c", f"redis-benchmark -p {port} -l -q -r 1000 "
                                "-t set,get,incr,hset,zadd >/dev/null"))
    for _ in range(os.cpu_count()):
        bench.spawn(*cgroup.command("sh", "-c", "nice xz </dev/urandom >/dev/null"))


def measure(bench, cgroup, label, *args):
    intervals = max(1, int(os.environ.get("AGENT_SECONDS", 60)) // 10)
    store = Store(bench.folder / label)
    agent = Agent(bench.kprof, store, "--cgroup", cgroup, *args)

    def snapshot():
        counters = ("samples_total", "bpf_seconds_total", "bpf_timed_samples_total")
        return (time.monotonic(), footprint.own_cpu_seconds(agent.pid),
                *map(agent.metric, counters),
                agent.metric("push_bytes_total") if args else 0)

    time.sleep(25)  # the first two intervals read symbols and debug files
    before = snapshot()
    memory = []
    while time.monotonic() < before[0] + 10 * intervals:
        memory.append(footprint.memory_bytes(agent.pid))
        time.sleep(0.25)
    seconds, cpu, samples, bpf, timed, sent = (b - a for a, b in zip(before, snapshot()))
    stored = [file.stat().st_size for file in store.files]
    agent.stop()
    cpu += bpf / timed * samples
    bench.value(f"{label}: samples", samples / seconds, "/s")
    bench.value(f"{label}: CPU, with BPF's", 100 * cpu / seconds, "% of a core", at_most=0.2)
    bench.value(f"{label}: memory, with BPF maps", max(memory), "B", at_most=50e6)
    if args:
        bench.value(f"{label}: sent per hour", sent / seconds * 3600, "B")
    else:
        bench.value(f"{label}: written per hour", sum(stored) / len(stored) * 360, "B")


def run(bench):
    (server,) = start_cluster(bench.spawn, bench.folder, shards=1)
    cgroup = Cgroup()
    try:
        start_load(bench, cgroup)
        measure(bench, cgroup, "store only")
        measure(bench, cgroup, "with ClickHouse", "--push", server.url("kprof"))
    finally:
        cgroup.remove()
