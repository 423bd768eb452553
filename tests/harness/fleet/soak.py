"""`make soak`: the agent under endless churn. Its memory and descriptors must level off.

Every 20 minutes, 100,000 processes of 5 ms each run 10,000 programs that differ in their inode,
build ID and hottest function's name, and each program is deleted after its last run.
"""

import argparse
import os
import re
import tempfile
import time
from contextlib import closing
from pathlib import Path

from ........ import Kprof, Processes, build_workload
from ..cgroup import Cgroup
from . import Agent, footprint, start_cluster

PROCESSES_PER_SECOND = 100_000 / 1200
RUNS_PER_PROGRAM = 10


def write_program(image, folder, number):
    path = folder / f"brief{number}"
    path.write_bytes(image.replace(b"\x6b" * 20, os.urandom(20))
                     .replace(b"work_00000000", b"work_%08d" % number))
    path.chmod(0o755)
    return path


def churn(agent, cgroup, folder, seconds):
    """Returns the count of processes, and the agent's memory and descriptors over time."""
    image = build_workload("brief.c", "-Wl,--build-id=0x" + "6b" * 20).read_bytes()
    start, processes, history = time.monotonic(), 0, []
    while processes < seconds * PROCESSES_PER_SECOND:
        program = write_program(image, folder, processes // RUNS_PER_PROGRAM)
        script = " && ".join(RUNS_PER_PROGRAM * [str(program)])
        assert os.spawnvp(os.P_WAIT, "sh", list(map(str, cgroup.command("sh", "-c", script)))) == 0
        program.unlink()
        processes += RUNS_PER_PROGRAM
        history.append((footprint.memory_bytes(agent.pid), footprint.descriptors(agent.pid)))
        time.sleep(max(0, start + processes / PROCESSES_PER_SECOND - time.monotonic()))
    return processes, history


def judge(history):
    """The last quarter's peak may be a tenth above the second's. The first is for warming up."""
    size = len(history) // 4
    level = True
    for column, (name, scale) in enumerate((("memory with BPF maps, MB", 1e6), ("descriptors", 1))):
        peaks = [max(row[column] for row in history[quarter * size:][:size]) / scale
                 for quarter in range(4)]
        holds = peaks[3] <= 1.1 * peaks[1]
        print(f"{name}, peak of each quarter:", *(f"{peak:.4g}" for peak in peaks),
              "level" if holds else "GROWING")
        level &= holds
    return level


def soak(folder, kprof, spawn, cgroup, seconds):
    (server,) = start_cluster(spawn, folder, shards=1)
    agent = Agent(kprof, folder / "store", "--cgroup", cgroup, "--push", server.url("kprof"))
    processes, history = churn(agent, cgroup, folder, seconds)
    cpu, lost = footprint.own_cpu_seconds(agent.pid), agent.metric("lost_samples_total")
    agent.stop()
    stored = kprof("report", folder / "store").folded
    pushed = kprof("report", server.url("kprof")).folded
    named = stored.share("main", re.compile(r"^work_\d+$"))
    print(f"{processes:,} processes of {processes // RUNS_PER_PROGRAM:,} programs; the agent used "
          f"{cpu:.1f} s of CPU\n{stored.total:,} samples stored, {pushed.total:,} in ClickHouse, "
          f"{lost:.0f} lost, {named:.0%} in the programs' own functions")
    return judge(history) and pushed.stacks == stored.stacks and named > 0.5


def main():
    parser = argparse.ArgumentParser(prog="make soak", description=__doc__)
    parser.add_argument("seconds", type=int)
    seconds = parser.parse_args().seconds
    cgroup = Cgroup()
    try:
        with tempfile.TemporaryDirectory(prefix="kprof-soak-") as folder, \
                Processes() as processes, closing(Kprof(folder)) as kprof:
            return not soak(Path(folder), kprof, processes.start, cgroup, seconds)
    finally:
        cgroup.remove()


if __name__ == "__main__":
    raise SystemExit(main())
