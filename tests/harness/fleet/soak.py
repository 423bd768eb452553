"""`make soak`: the agent under endless churn. Its memory and descriptors must level off.

Every 20 minutes, 100,000 processes of 5 ms each run 10,000 programs that differ in their inode,
build ID and hottest function's name, and each program is deleted after its last run.
Beside them, except with --native, the runtimes take turns, each in a new process every time. .NET
is among them where micromamba is installed.
"""

import argparse
import itertools
import math
import os
import re
import shutil
import subprocess
import tempfile
import time
from contextlib import closing
from pathlib import Path

from .. import WORKLOADS, Kprof, Processes, build_workload
from ..cgroup import Cgroup
from ..runtimes.dotnets import ENV, Dotnet
from ..runtimes.java import Jdk
from ..runtimes.pythons import Python
from . import Agent, footprint, start_cluster

PROCESSES_PER_SECOND = 100_000 / 1200
RUNS_PER_PROGRAM = 10
TURN_SECONDS = 2
MEMORY_MAX_BYTES = 40e6


def list_runtimes():
    """For each, a command that outlasts its turn, and a pattern for its program's own frames."""
    scenes = {"php": ["hashes", "matches", "generators", "split_time"],
              "perl": ["sorts", "callback", "overloads", "split_time"]}
    runtimes = {
        "Java": (Jdk.debian().command("Mix"), r"\(Mix\.java\)"),
        "Node": (["node", WORKLOADS / "node/mix.js"], r"\(mix\.js\)"),
        "Python": ([Python.named("debian").program, WORKLOADS / "python/mix.py", 20],
                   r"\(mix\.py\)"),
        "Ruby": (["ruby", WORKLOADS / "ruby/mix.rb", 20], r"\(mix\.rb\)"),
        "PHP": (["php", WORKLOADS / "php/scenes.php", 0.1, *scenes["php"] * 20],
                r"\(scenes\.php\)"),
        "Perl": (["perl", WORKLOADS / "perl/scenes.pl", 0.1, *scenes["perl"] * 20],
                 r"\(scenes\.pl\)"),
    }
    if shutil.which("micromamba"):
        runtimes[".NET"] = (["env", *map("=".join, ENV.items()),
                             *Dotnet.named("8").command("Busy.cs", "calls", 60)], r"\(Busy\.dll\)")
    return runtimes


class Turns:
    """Keeps one runtime's process running, and replaces it with the next's when its time is up."""

    def __init__(self, spawn, cgroup, runtimes):
        self._spawn = spawn
        self._commands = itertools.cycle(cgroup.command(*argv) for argv, _ in runtimes.values())
        self._process, self._due = None, 0 if runtimes else math.inf
        self.count = 0

    def tend(self):
        if time.monotonic() >= self._due:
            self.close()
            self._process = self._spawn(*next(self._commands), stdout=subprocess.DEVNULL)
            self._due = time.monotonic() + TURN_SECONDS
            self.count += 1

    def close(self):
        if self._process:
            self._process.kill()
            self._process.wait()


def write_program(image, folder, number):
    path = folder / f"brief{number}"
    path.write_bytes(image.replace(b"\x6b" * 20, os.urandom(20))
                     .replace(b"work_00000000", b"work_%08d" % number))
    path.chmod(0o755)
    return path


def churn(agent, cgroup, folder, turns, seconds):
    """Returns the count of processes, and the agent's memory and descriptors over time."""
    image = build_workload("brief.c", "-Wl,--build-id=0x" + "6b" * 20).read_bytes()
    start, processes, history = time.monotonic(), 0, []
    while processes < seconds * PROCESSES_PER_SECOND:
        turns.tend()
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
    peak = max(memory for memory, _ in history)
    print(f"peak {peak / 1e6:.1f} MB; the target is {MEMORY_MAX_BYTES / 1e6:.0f} MB:",
          "met" if peak <= MEMORY_MAX_BYTES else "MISSED")
    return level


def soak(folder, kprof, spawn, cgroup, runtimes, seconds):
    (server,) = start_cluster(spawn, folder, shards=1)
    agent = Agent(kprof, folder / "store", "--cgroup", cgroup, "--push", server.url("kprof"))
    with closing(Turns(spawn, cgroup, runtimes)) as turns:
        processes, history = churn(agent, cgroup, folder, turns, seconds)
    cpu, lost = footprint.own_cpu_seconds(agent.pid), agent.metric("lost_samples_total")
    agent.stop()
    stored = kprof("report", folder / "store").folded
    pushed = kprof("report", server.url("kprof")).folded
    native = stored.where(lambda stack: stack[0].startswith("brief"))
    named = native.share("main", re.compile(r"^work_\d+$"))
    seen = {name: stored.count(re.compile(pattern)) for name, (_, pattern) in runtimes.items()}
    print(f"{processes:,} processes of {processes // RUNS_PER_PROGRAM:,} programs, and "
          f"{turns.count:,} of runtimes; the agent used {cpu:.1f} s of CPU\n"
          f"{stored.total:,} samples stored, {pushed.total:,} in ClickHouse, {lost:.0f} lost\n"
          f"in their own functions: {named:.0%} of the native programs' samples",
          *(f"{count:,} of {name}" for name, count in seen.items()), sep=", ")
    return (judge(history) and pushed.stacks == stored.stacks and named > 0.5
            and all(seen.values()))


def main():
    parser = argparse.ArgumentParser(prog="make soak", description=__doc__)
    parser.add_argument("seconds", type=int)
    parser.add_argument("--native", action="store_true")
    args = parser.parse_args()
    runtimes = {} if args.native else list_runtimes()
    cgroup = Cgroup()
    try:
        with tempfile.TemporaryDirectory(prefix="kprof-soak-") as folder, \
                Processes() as processes, closing(Kprof(folder)) as kprof:
            return not soak(Path(folder), kprof, processes.start, cgroup, runtimes, args.seconds)
    finally:
        cgroup.remove()


if __name__ == "__main__":
    raise SystemExit(main())
