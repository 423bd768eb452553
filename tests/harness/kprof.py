"""Runs the kprof under test."""

import os
import signal
import subprocess
import tempfile
import time
from functools import cached_property
from pathlib import Path

from .causes import parse_stats
from .descriptors import dump_map
from .folded import Folded
from .paths import KPROF
from .process import TIMEOUT_SECONDS, Processes, run, wait_for, wait_for_cpu

# A prefix for what must get a CPU at once. `nice` would not do: with the scheduler's autogroups it
# counts only within a session, and each process that a test starts in the background has its own.
REAL_TIME = ("chrt", "--rr", "1")


class Result:
    """How a run ended: `status`, `stdout`, `stderr`, `folded` (stdout parsed) and `stats`."""

    def __init__(self, status, stdout, stderr, stats=None):
        self.status = status
        self.stdout = stdout
        self.stderr = stderr
        self.stats = stats

    @cached_property
    def folded(self):
        return Folded(self.stdout)

    def __repr__(self):
        return f"<status {self.status}, stderr {self.stderr!r}, stats {self.stats}>"


class Running:
    """A kprof in the background. Its output goes to files, so it never waits for a reader."""

    def __init__(self, process, folder):
        self.process = process
        self.pid = process.pid
        self._folder = folder

    @property
    def stderr(self):
        """What it has written so far."""
        return (self._folder / "stderr").read_text(errors="replace")

    def is_sampling(self):
        """Whether it has a perf event, and its main thread has then gone to sleep."""
        assert self.process.poll() is None, f"kprof ended early:\n{self.stderr}"
        proc = Path(f"/proc/{self.pid}")
        try:
            return ("[perf_event]" in (proc / "maps").read_text()
                    and any(call in (proc / "wchan").read_text() for call in ("poll", "sigtimed")))
        except (FileNotFoundError, ProcessLookupError):
            return False

    def wait_for_interpreter(self):
        """Waits until BPF has been told how to read the frames of some interpreter."""
        wait_for(lambda: '"key"' in dump_map(self.pid, "side_stack_readers"), "an interpreter")

    def wait(self, status=0):
        code = self.process.wait(TIMEOUT_SECONDS)
        assert status in (None, code), f"kprof exited with {code}, not {status}:\n{self.stderr}"
        stdout = (self._folder / "stdout").read_text()
        return Result(code, stdout, self.stderr, _read_stats(self._folder))

    def stop(self, how=signal.SIGINT, status=0):
        self.process.send_signal(how)
        return self.wait(status)


class Kprof:
    """Runs kprof in `folder`, with `folder`/home as its home so that its cache starts empty.

    Every method takes the words of the command line, `status` (the exit status to insist on, or
    None), `env` (variables to add), `prefix` (a command to run kprof under) and the options of
    subprocess.Popen.
    """

    def __init__(self, folder, program=None):
        self.program = program
        self.folder = Path(folder)
        home = self.folder / "home"
        home.mkdir(exist_ok=True)
        self.env = {name: value for name, value in os.environ.items()
                    if not name.startswith(("SUDO_", "XDG_", "KPROF_", "DEBUGINFOD_"))}
        self.env["HOME"] = str(home)
        self.capture = "bpf"  # for recordings, so that no test passes by falling back
        self._processes = Processes()

    def run(self, *args, prefix=(), **options):
        """Runs any command to its end."""
        done = run(*prefix, self.program or KPROF, *args, **self._options(options))
        return Result(done.returncode, done.stdout, done.stderr)

    __call__ = run

    def record(self, *args, **options):
        """`kprof record ARGS`, to its end, with --stats."""
        with tempfile.TemporaryDirectory() as folder:
            result = self.run(*self._record_words(Path(folder)), *args, **options)
            result.stats = _read_stats(Path(folder))
        return result

    def record_promptly(self, *args, **options):
        """As record(), for a brief command whose samples are whole only once kprof has reacted to
        earlier ones. kprof is real-time, and the command is not."""
        at = args.index("--") + 1
        return self.record(*args[:at], "chrt", "--other", 0, *args[at:], prefix=REAL_TIME,
                           **options)

    def start(self, *args, **options):
        """Starts any command in the background."""
        return self._start(self._run_folder(), args, **options)

    def start_record(self, *args, **options):
        """Starts `kprof record ARGS` with --stats, and returns once it samples."""
        folder = self._run_folder()
        running = self._start(folder, [*self._record_words(folder), *args], **options)
        wait_for(running.is_sampling, "kprof to start sampling")
        return running

    def record_pid(self, pid, *args, cpu_seconds=0.4, **options):
        """Records a process at 999 Hz, unless ARGS say otherwise, while it uses some CPU time."""
        rate = [] if {"-F", "-c"} & set(args) else ["-F", 999]
        running = self.start_record("-p", pid, *rate, *args, **options)
        wait_for_cpu(pid, cpu_seconds)
        return running.stop()

    def record_interpreter_waits(self, pid, *args, seconds):
        """Records a process with --wall, until its interpreter has been readable for that long."""
        running = self.start_record("--wall", "-p", pid, *args)
        running.wait_for_interpreter()
        time.sleep(seconds)
        return running.stop()

    def close(self):
        self._processes.close()

    def _record_words(self, folder):
        return ["record", "--capture", self.capture, "--stats", folder / "stats"]

    def _options(self, options):
        return {"cwd": self.folder, **options, "env": {**self.env, **options.get("env", {})}}

    def _run_folder(self):
        return Path(tempfile.mkdtemp(prefix="run-", dir=self.env["HOME"]))

    def _start(self, folder, args, prefix=(), **options):
        with open(folder / "stdout", "w") as stdout, open(folder / "stderr", "w") as stderr:
            streams = {"stdin": subprocess.DEVNULL, "stdout": stdout, "stderr": stderr}
            process = self._processes.start(*prefix, self.program or KPROF, *args,
                                            **self._options({**streams, **options}))
        return Running(process, folder)


def _read_stats(folder):
    path = folder / "stats"
    return parse_stats(path.read_text()) if path.exists() else None
