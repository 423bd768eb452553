"""The agent's cost at its defaults with every core busy: on native programs, then on runtimes.

OLD_KPROF names an earlier kprof, whose agent watches the same programs at the same time. The start
is the first two intervals, which load BPF and read symbols. AGENT_SECONDS=50 sets the time after
that. Rollups are made every 2 minutes, summaries of the store every 5, and debug files are looked
for again every 10, so only a run as long as AGENT_SECONDS=1200 holds its full share of those.
"""

import os
import time
from contextlib import closing, contextmanager

from harness import WORKLOADS, Kprof, free_port, port_is_open, wait_for
from harness.cgroup import Cgroup
from harness.fleet import Agent, Store, footprint, start_cluster
from harness.fleet.clickhouse import backdate_migration
from harness.runtimes.java import Jdk
from harness.runtimes.pythons import Python

INTERVAL_SECONDS = 10
START_SECONDS = 2.5 * INTERVAL_SECONDS  # so that no reading falls near the end of an interval
STEADY_SECONDS = max(1, int(os.environ.get("AGENT_SECONDS", 50)) // 10) * INTERVAL_SECONDS
APART_SECONDS = 1.1  # so that no agent finds the processor's caches warm from another's work
DEPTH = 20
CPU_UNIT = "% of a core"


def start_native(bench, cgroup):
    """Redis under its own benchmark, and a compressor for each core: varied, stripped code."""
    port = free_port()
    bench.spawn(*cgroup.command("redis-server", "--bind", "127.0.0.1", "--port", port, "--save", "",
                                "--logfile", "redis.log"), cwd=bench.folder)
    wait_for(lambda: port_is_open(port), "Redis to start")
    bench.spawn(*cgroup.command("sh", "-c", f"redis-benchmark -p {port} -l -q -r 1000 "
                                "-t set,get,incr,hset,zadd >/dev/null"))
    for _ in range(os.cpu_count()):
        bench.spawn(*cgroup.command("sh", "-c", "nice xz </dev/urandom >/dev/null"))


def start_runtimes(bench, cgroup):
    for command in (Jdk.debian().command("Mix"), ["node", WORKLOADS / "node/mix.js"],
                    [Python.named("debian").program, WORKLOADS / "python/mix.py", DEPTH],
                    ["ruby", WORKLOADS / "ruby/mix.rb", DEPTH]):
        bench.spawn(*cgroup.command(*command), ready="ready")


class Watched:
    """An agent, and what it has cost at its start and since."""

    def __init__(self, kprof, name, cgroup, server):
        self.store = Store(kprof.folder / name)
        self.agent = Agent(kprof, self.store, "--cgroup", cgroup,
                           *(["--push", server.url(name)] if server else []))
        self.pushes = bool(server)
        self.due = time.monotonic() + START_SECONDS
        self.readings = []
        self.start_bytes = self.steady_bytes = 0

    def _counters(self):
        names = ["samples_total", "bpf_seconds_total", "bpf_timed_samples_total"]
        return [*map(self.agent.metric, names),
                self.agent.metric("push_bytes_total") if self.pushes else 0]

    def _clocks(self):
        return [time.monotonic(), footprint.own_cpu_seconds(self.agent.pid)]

    def poll(self):
        """Returns whether it is done. The requests for its counters lie outside the steady time."""
        if len(self.readings) == 2:
            return True
        memory = footprint.memory_bytes(self.agent.pid)
        if self.readings:
            self.steady_bytes = max(self.steady_bytes, memory)
        else:
            self.start_bytes = max(self.start_bytes, memory)
        if time.monotonic() >= self.due:
            self.due += STEADY_SECONDS
            if self.readings:
                self.readings.append(self._clocks() + self._counters())
            else:
                counters = self._counters()
                self.readings.append(self._clocks() + counters)
        return False

    def stop(self):
        seconds, cpu, samples, bpf, timed, sent = (b - a for a, b in zip(*self.readings))
        assert not self.pushes or not self.agent.metric("push_failures_total"), self.agent.stderr
        self.start_cpu_s = self.readings[0][1]
        self.rate_hz = samples / seconds
        self.percent = 100 * (cpu + bpf / timed * samples) / seconds
        sizes = [file.stat().st_size for file in self.store.files]
        self.bytes_per_hour = 3600 * (sent / seconds if self.pushes
                                      else sum(sizes) / len(sizes) / INTERVAL_SECONDS)
        self.agent.stop()


@contextmanager
def loaded_cgroup(bench, start_load):
    cgroup = Cgroup()
    try:
        start_load(bench, cgroup)
        yield cgroup
    finally:
        cgroup.remove()


def watch(bench, start_load, contenders):
    """`contenders` has a kprof and a server or None, by name. Gives a Watched by the same names."""
    watched = {}
    with loaded_cgroup(bench, start_load) as cgroup:
        for name, (kprof, server) in contenders.items():
            watched[name] = Watched(kprof, name, cgroup, server)
            time.sleep(APART_SECONDS)
        for name, (kprof, server) in contenders.items():
            # A database is new only once, and a fleet's has rollups to keep up.
            if server and kprof is bench.kprof:
                while not server.number(f"SELECT count() FROM system.tables WHERE database = "
                                        f"'{name}' AND name = 'schema_2'"):
                    for one in watched.values():
                        one.poll()
                    time.sleep(0.25)
                backdate_migration(server, name)
        while not all([one.poll() for one in watched.values()]):
            time.sleep(0.25)
        for one in watched.values():
            one.stop()
    return watched


def report(bench, label, ours, old, cpu_at_most=None, bytes_at_most=None):
    """`old` is OLD_KPROF's agent on native programs, or None."""
    bench.value(f"{label}: samples", ours.rate_hz, "/s")
    for measure, field, unit, at_most in (
            ("CPU, with BPF's", "percent", CPU_UNIT, cpu_at_most),
            ("CPU of the start", "start_cpu_s", "s", None),
            ("memory at the start", "start_bytes", "B", None)):
        if old:
            bench.ratio(f"{label}: {measure}", getattr(ours, field), "OLD_KPROF, native, pushing",
                        getattr(old, field), unit, at_most=at_most)
        else:
            bench.value(f"{label}: {measure}", getattr(ours, field), unit)
    bench.value(f"{label}: memory, with BPF maps", ours.steady_bytes, "B", at_most=bytes_at_most)
    bench.value(f"{label}: {'sent' if ours.pushes else 'written'} per hour", ours.bytes_per_hour,
                "B")


def run(bench):
    (server,) = start_cluster(bench.spawn, bench.folder, shards=1)
    old_program = os.environ.get("OLD_KPROF")
    with closing(Kprof(bench.folder, old_program)) as old_kprof:
        native = watch(bench, start_native,
                       {"native": (bench.kprof, server), "stored": (bench.kprof, None),
                        **({"old": (old_kprof, server)} if old_program else {})})
    old = native.get("old")
    report(bench, "native, pushing", native["native"], old, 1 / 3, 40e6)
    report(bench, "native, store only", native["stored"], None)
    if old:
        bench.value("OLD_KPROF, native, pushing: memory, with BPF maps", old.steady_bytes, "B")

    runtimes = watch(bench, start_runtimes, {"runtimes": (bench.kprof, server)})["runtimes"]
    report(bench, "four runtimes, pushing", runtimes, old, 1, 60e6)
    stacks = bench.kprof("report", "-f", "folded", server.url("runtimes")).folded
    for frame in ("Mix.order (Mix.java)", "order (mix.js)", "order (mix.py)",
                  "Object#order (mix.rb)"):
        assert stacks.count(frame), f"no sample has {frame}"
