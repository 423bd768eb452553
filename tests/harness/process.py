"""Starting, watching and ending the processes of a test."""

import contextlib
import functools
import os
import random
import shutil
import signal
import socket
import subprocess
import time
from pathlib import Path

TIMEOUT_SECONDS = 120
# Below Linux's ephemeral ports, and apart from those of another test process.
_PORTS = iter(range(random.SystemRandom().randrange(10000, 30000), 32768))


def tool(name):
    """The path of a program that a test needs, also where sudo has cut PATH down."""
    homes = [Path.home(), os.path.expanduser("~" + os.environ.get("SUDO_USER", ""))]
    folders = [os.environ["PATH"], "/usr/sbin", "/sbin", "/usr/local/go/bin"]
    folders += [f"{home}/.cargo/bin" for home in homes]
    path = shutil.which(str(name), path=os.pathsep.join(folders))
    assert path, f"{name} is not installed: sudo scripts/install-deps.sh test"
    return path


def run(*argv, status=0, timeout=TIMEOUT_SECONDS, text=True, **options):
    """Runs a program to its end and captures its output. `status=None` takes any exit status."""
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    options.setdefault("stdout", subprocess.PIPE)
    options.setdefault("stderr", subprocess.PIPE)
    words = [tool(argv[0]), *map(str, argv[1:])]
    done = subprocess.run(words, timeout=timeout, text=text, check=False, **options)
    assert status in (None, done.returncode), \
        f"{' '.join(words)} exited with {done.returncode}, not {status}:\n{done.stderr}"
    return done


@functools.cache
def go_pprof():
    """The path of Go's pprof. A current Go compiles it at first use, into the user's own cache."""
    return run("go", "tool", "-n", "pprof", timeout=900).stdout.strip()


def wait_for(condition, what="the condition", timeout=60):
    """Polls until condition() is true, and returns its value."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"waited {timeout} s for {what}"
        time.sleep(0.01)
    return value


def cpu_seconds(pid):
    """User and system time of all the threads of a process."""
    fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def wait_for_cpu(pid, seconds):
    """Waits until a process has used this much more CPU time, however busy the host is."""
    goal = cpu_seconds(pid) + seconds
    wait_for(lambda: cpu_seconds(pid) >= goal, f"{seconds} s of CPU time", TIMEOUT_SECONDS)


def free_port():
    """Never the same twice, and none that the kernel gives to other sockets while it is unused."""
    for port in _PORTS:
        with socket.socket() as probe, contextlib.suppress(OSError):
            probe.bind(("127.0.0.1", port))
            return port
    raise AssertionError("no port is free")


def port_is_open(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Processes:
    """Starts processes, each in a group of its own, and kills those groups on close()."""

    def __init__(self):
        self._started = []

    def start(self, *argv, ready=None, **options):
        """Returns a Popen. With `ready`, waits for a line of its output that contains that text."""
        options.setdefault("stdin", subprocess.DEVNULL)
        options.setdefault("text", True)
        if ready:
            options["stdout"] = subprocess.PIPE
        words = [tool(argv[0]), *map(str, argv[1:])]
        process = subprocess.Popen(words, start_new_session=True, **options)
        self._started.append(process)
        if ready:
            assert any(ready in line for line in process.stdout), \
                f"{words[0]} ended without printing {ready!r}"
        return process

    def close(self):
        while self._started:
            process = self._started.pop()
            # Once the leader is reaped, a process with its number belongs to someone else.
            if process.returncode is None or not Path(f"/proc/{process.pid}").exists():
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
            process.wait()
            for stream in filter(None, (process.stdin, process.stdout, process.stderr)):
                with contextlib.suppress(BrokenPipeError):
                    stream.close()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()
