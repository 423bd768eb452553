"""What one run of a program cost."""

import signal
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from ..process import tool
from ..workload import build_workload


@dataclass
class Cost:
    wall_s: float
    cpu_s: float  # with the children that it waited for
    own_cpu_s: float  # without them
    peak_rss_bytes: int  # of the largest process among them
    stop_s: float = 0  # from Measured.stop() to its end
    stdout: str = ""
    stderr: str = ""
    status: int = 0

    def __add__(self, then):
        """The cost of two steps, such as `perf record` and then `perf script`."""
        return Cost(self.wall_s + then.wall_s, self.cpu_s + then.cpu_s,
                    self.own_cpu_s + then.own_cpu_s, max(self.peak_rss_bytes, then.peak_rss_bytes),
                    self.stop_s + then.wall_s, then.stdout, then.stderr)


class Measured:
    """A program that is running. Its output goes to files unless the options say otherwise."""

    def __init__(self, spawn, argv, status, options):
        self._argv = argv
        self._status = status
        self._folder = tempfile.TemporaryDirectory()
        self._path = Path(self._folder.name)
        with open(self._path / "stdout", "w") as out, open(self._path / "stderr", "w") as err:
            self._process = spawn(build_workload("measure.c"), self._path / "cost", tool(argv[0]),
                                  *argv[1:], **{"stdout": out, "stderr": err,
                                                "stdin": subprocess.DEVNULL, **options})

    def interrupt(self):
        """Sends SIGINT, and returns when that was."""
        stopped = time.monotonic()
        self._process.send_signal(signal.SIGINT)
        return stopped

    def stop(self):
        """Sends SIGINT, and waits."""
        return self.wait(self.interrupt())

    def wait(self, stopped=None):
        code = self._process.wait()
        with self._folder:
            stdout, stderr, cost = ((self._path / name).read_text(errors="replace")
                                    for name in ("stdout", "stderr", "cost"))
        assert self._status in (None, code), f"{self._argv} exited with {code}:\n{stderr}"
        start, end, cpu, own_cpu, rss = map(float, cost.split())
        return Cost(end - start, cpu, own_cpu, int(rss), end - (stopped or end), stdout, stderr,
                    code)
