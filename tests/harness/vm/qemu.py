"""A QEMU process and the channel to its init.

Emulation makes a boot slow, so each kind of guest boots once. Its state is saved in the cache,
and every later start restores it.
"""

import contextlib
import hashlib
import json
import re
import socket
import subprocess
import tempfile
import time
from collections import Counter
from pathlib import Path

from ..debian import locked
from ..paths import ARCH, CACHE
from ..process import run, tool, wait_for
from .kernel import INIT

BOOT_TIMEOUT_SECONDS = 300
PANIC_TIMEOUT_SECONDS = 30
MACHINES = {
    # The older "pc" routes interrupts by an ACPI loop, which times out under KASAN.
    "amd64": ("qemu-system-x86_64", "q35", "Westmere", "ttyS0"),
    # Pointer authentication, with the algorithm that is quick to emulate.
    "arm64": ("qemu-system-aarch64", "virt", "max,pauth-impdef=on,sve=off", "ttyAMA0"),
}
# A host that is busy must not look to the guest like a broken clock or a stuck CPU.
BOOT_ARGS = ("loglevel=5 panic=-1 oops=panic cryptomgr.notests no_timer_check tsc=reliable "
             "nosoftlockup rcupdate.rcu_cpu_stall_suppress=1 unknown_nmi_panic panic_print=0x41")

# The kernel patches its code through a brief breakpoint. Now and then QEMU keeps one that has gone,
# also without kprof. Linux 6.12 dies of "int3" there, and 6.1 retries the instruction for ever.
LOOPS = "A CPU loops on a breakpoint in the kernel."
STALE_BREAKPOINT = re.compile(rf"\] (Oops: )?int3: 0000|{LOOPS}")
KERNEL_BREAKPOINT = re.compile(r"v=03 e=0000 i=1 cpl=0 IP=(\S+)")  # in the log of interrupts
LOOP_HITS_MIN = 1000


class Qemu:
    def __init__(self, kernel, boot_args, smp, memory_mb, cpu_features, counts_instructions):
        program, machine, cpu, console = MACHINES[ARCH]
        cpu = ",".join((cpu, *cpu_features))
        self._command = [
            tool(program), "-accel", "tcg", "-machine", machine, "-cpu", cpu, "-smp", str(smp),
            "-m", str(memory_mb), "-nodefaults", "-display", "none", "-no-reboot", "-nic", "none",
            "-kernel", str(kernel.image), "-append", f"console={console} {BOOT_ARGS} {boot_args}",
            "-device", "virtio-serial-pci", "-device", "virtserialport,chardev=port",
            *(["-icount", "shift=0"] if counts_instructions else []),
        ]
        identity = repr((self._command, run(program, "--version").stdout, INIT.read_text()))
        saved = CACHE / "guests" / hashlib.sha256(identity.encode()).hexdigest()[:16]
        initramfs = saved.with_suffix(".cpio")
        self._command += ["-initrd", str(initramfs)]
        with locked(saved):
            if not saved.exists():
                kernel.write_initramfs(initramfs)
                self._boot_and_save(saved)
        self._launch("-incoming", f"exec:cat '{saved}'")

    def _launch(self, *options):
        self._console = tempfile.NamedTemporaryFile(prefix="kprof-console-")
        self._port, port = socket.socketpair()
        self._monitor, monitor = socket.socketpair()
        with port, monitor:
            # QEMU is killed if this process dies.
            self._process = subprocess.Popen(
                [tool("setpriv"), "--pdeathsig", "KILL", *self._command, *options,
                 "-serial", f"file:{self._console.name}",
                 "-chardev", f"socket,id=port,fd={port.fileno()}",
                 "-chardev", f"socket,id=monitor,fd={monitor.fileno()}",
                 "-mon", "chardev=monitor,mode=control"],
                stdin=subprocess.DEVNULL, pass_fds=[port.fileno(), monitor.fileno()])
        self._port.settimeout(BOOT_TIMEOUT_SECONDS)
        self._monitor.settimeout(BOOT_TIMEOUT_SECONDS)
        self._answers = self._port.makefile("rb")
        self._replies = self._monitor.makefile("rb")
        self._control("qmp_capabilities")
        wait_for(lambda: self._control("query-status")["running"], "the guest to run",
                 BOOT_TIMEOUT_SECONDS)

    def _control(self, command, **arguments):
        self._monitor.sendall(json.dumps({"execute": command, "arguments": arguments}).encode())
        for reply in map(json.loads, self._replies):
            assert "error" not in reply, f"QEMU refused {command}: {reply}"
            if "return" in reply:
                return reply["return"]
        raise AssertionError(f"QEMU ended:\n{self.console}")

    def _boot_and_save(self, saved):
        draft = saved.with_suffix(".draft")
        self._launch()
        try:
            assert self._answers.readline() == b"ready\n", f"no boot:\n{self.console}"
            self._control("migrate-set-parameters", **{"max-bandwidth": 1 << 40})
            self._control("migrate", uri=f"exec:cat >'{draft}' && mv '{draft}' '{saved}'")
            wait_for(saved.exists, "the guest to be saved", BOOT_TIMEOUT_SECONDS)
        except TimeoutError:
            raise AssertionError(f"the boot hung:\n{self.console}") from None
        finally:
            self.close()

    @property
    def console(self):
        """What the kernel has printed, warnings and worse."""
        return Path(self._console.name).read_text(errors="replace")

    @property
    def alive(self):
        return self._process.poll() is None

    def request(self, script, data, timeout):
        """Runs a shell script on `data`, and returns its status, output and errors."""
        self._port.settimeout(timeout)
        try:
            self._port.sendall(b"%d %d\n%b%b" % (len(script), len(data), script, data))
            status = int(self._answers.readline())
            output, errors = map(self._answers.read, map(int, self._answers.readline().split()))
        except (OSError, ValueError) as error:
            raise AssertionError(
                f"the guest hung or died ({error}) in {script!r}:\n{self._end_and_explain()}"
            ) from None
        return status, output, errors

    def _loops_on_a_breakpoint(self):
        with tempfile.NamedTemporaryFile("r", prefix="kprof-interrupts-") as log:
            for line in f"logfile {log.name}", "log int":
                self._control("human-monitor-command", **{"command-line": line})
            time.sleep(1)
            self._control("human-monitor-command", **{"command-line": "log none"})
            hits = Counter(KERNEL_BREAKPOINT.findall(log.read()))
        return max(hits.values(), default=0) >= LOOP_HITS_MIN

    def _end_and_explain(self):
        """An NMI has a guest that hangs panic, and so print every task's stack. arm64 has none."""
        loops = False
        with contextlib.suppress(AssertionError, OSError, subprocess.TimeoutExpired):
            loops = self._loops_on_a_breakpoint()
            self._control("inject-nmi")
            self._process.wait(PANIC_TIMEOUT_SECONDS)
        self._process.kill()
        self._process.wait()
        return self.console.partition("Sched Debug Version")[0] + (LOOPS if loops else "")

    def close(self):
        self._process.kill()
        self._process.wait()
        for stream in (self._answers, self._replies, self._port, self._monitor, self._console):
            stream.close()
