"""What a test does with a running guest."""

import io
import re
import shlex
import tarfile
import time
from pathlib import Path

from ..causes import parse_stats
from ..kprof import Result
from ..paths import GUEST_KPROF
from ..sysroot import sysroot
from .kernel import AS_5_15, Kernel
from .libraries import libraries_of
from .qemu import Qemu

AS_NOBODY = ["/usr/bin/setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
# Options for a guest whose times depend neither on the emulator's speed nor on the host's load.
STEADY = {"smp": 1, "counts_instructions": True}
# A flag for workloads. While the host runs something else, a guest's CPU time goes on but its timer
# cannot fire, so a brief phase could pass with one sample. With this, it has one for each 20 ms.
SKIP_STALLS = "-DSTEP_SECONDS_MAX=0.02"
KERNEL_FAULT = re.compile(r"BUG: |WARNING: |INFO: (task|rcu|trying)|Oops|Kernel panic")


class Vm:
    """A guest with busybox, kprof on its PATH, /proc, /sys, and cgroup v2 at /sys/fs/cgroup.

    `smp` is QEMU's -smp, so "2,maxcpus=8" gives possible CPUs that are absent. Commands run as
    root in /tmp. The guest's shell prefers busybox's applets: call a real `dd` by its path.

    With `counts_instructions`, the guest's clock runs a nanosecond for each instruction.
    """

    def __init__(self, version, boot_args="", smp=2, memory_mb=1024, cpu_features=(),
                 counts_instructions=False):
        self.version = version
        self.kernel = Kernel("6.1" if version == AS_5_15 else version)
        self._qemu = Qemu(self.kernel, boot_args, smp, memory_mb, cpu_features, counts_instructions)
        self._libraries = set()
        self.run(f"date -s @{int(time.time())}")
        if GUEST_KPROF.exists():
            self.put(GUEST_KPROF, "/usr/bin/kprof")

    def run(self, *command, status=0, input=b"", timeout=180):
        """Runs a shell script (one argument) or a command's words (several), for a Result."""
        data = input.encode() if isinstance(input, str) else input
        code, *streams = self._qemu.request(_script(command).encode(), data, timeout)
        stdout, stderr = (stream.decode(errors="replace") for stream in streams)
        assert status in (None, code), \
            f"{_script(command)} exited with {code}, not {status}:\n{stderr}"
        return Result(code, stdout, stderr)

    def start(self, *command, log="/dev/null"):
        """Starts one command in the background, and returns its PID."""
        return int(self.run(f"{_script(command)} >{log} 2>&1 </dev/null & echo $!").stdout)

    def record(self, *args, capture="bpf", prefix=(), **options):
        """`kprof record ARGS`, to its end, with --stats."""
        forced = ["--as-old-kernel"] if self.version == AS_5_15 else []
        result = self.run(*prefix, "kprof", "record", "--capture", capture, *forced, "--stats",
                          "/tmp/stats.json", *args, **options)
        stats = self.run("cat /tmp/stats.json && rm /tmp/stats.json", status=None).stdout
        result.stats = parse_stats(stats)
        return result

    def put(self, source, path=None):
        """Copies a file, with the libraries it needs, or a folder. Returns its path in the guest.

        That is `path`, or the same as here.
        """
        source = Path(source).absolute()
        path = str(path or source)
        libraries = libraries_of(source) if source.is_file() else {}
        files = {name: libraries[name] for name in libraries.keys() - self._libraries}
        archive = io.BytesIO()
        with tarfile.open(fileobj=archive, mode="w", dereference=True,
                          format=tarfile.GNU_FORMAT) as tar:
            for name, here in {**files, path: source}.items():
                tar.add(here, str(Path("/tmp", name)))
        self.run("tar -xo -C /", input=archive.getvalue())
        self._libraries |= files.keys()
        return path

    def put_installed(self, pattern):
        """Copies a file of Debian's, for the guest's architecture, and returns its path."""
        source = next(sysroot().glob(pattern.lstrip("/")))
        return self.put(source, "/" / source.relative_to(sysroot()))

    def put_library(self, pattern):
        """Copies a library that kprof loads only when it needs it."""
        self.put_installed(f"/usr/lib/*-linux-gnu/{pattern}")

    def write(self, path, data):
        self.run(f"cat >{shlex.quote(str(path))}", input=data)

    def get(self, path):
        """A file's bytes."""
        code, data, errors = self._qemu.request(_script(("cat", path)).encode(), b"", 180)
        assert code == 0, errors.decode()
        return data

    def put_module(self, name):
        """Copies a module and those it needs to /lib/modules/NAME.ko, and returns that path."""
        modules = self.kernel.modules(name)
        assert modules, f"Linux {self.version} has no module {name}"
        for each, data in modules.items():
            self.write(f"/lib/modules/{each}.ko", data)
        return f"/lib/modules/{name}.ko"

    def load_module(self, name):
        self.put_module(name)
        for each in self.kernel.modules(name):
            self.run(f"[ -d /sys/module/{each} ] || insmod /lib/modules/{each}.ko")

    def end(self, *pids, signal="TERM"):
        """Signals processes from start(), and waits until init has reaped them.

        A process shows as a zombie sooner, while its other threads still hold its files.
        """
        listed = " ".join(map(str, pids))
        self.run(f"kill -{signal} {listed} && for pid in {listed}; do "
                 "while [ -d /proc/$pid ]; do usleep 10000; done; done")

    def end_processes(self):
        """Kills every process in the guest but its init, and waits until all are reaped."""
        self.run("kill -KILL -1; "
                 'while read -r pids </proc/1/task/1/children; [ "$pids" != $$ ]; do '
                 "usleep 10000; done")

    @property
    def alive(self):
        return self._qemu.alive

    @property
    def kernel_fault(self):
        """The console's text if the kernel reported a bug of its own, else None."""
        console = self._qemu.console
        return console if KERNEL_FAULT.search(console) else None

    def close(self):
        self._qemu.close()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()


def _script(command):
    return str(command[0]) if len(command) == 1 else shlex.join(map(str, command))
