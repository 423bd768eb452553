"""A cgroup v2 directory of a test's own."""

import contextlib
import tempfile
from pathlib import Path

from .process import wait_for


def cgroup_mount():
    for line in Path("/proc/self/mountinfo").read_text().splitlines():
        mount, _, filesystem = line.partition(" - ")
        if filesystem.startswith("cgroup2 "):
            return Path(mount.split()[4])
    raise AssertionError("cgroup v2 is not mounted")


class Cgroup:
    def __init__(self, path=None):
        self.path = path or Path(tempfile.mkdtemp(prefix="kprof-test-", dir=cgroup_mount()))

    def child(self, name):
        (self.path / name).mkdir(parents=True)
        return Cgroup(self.path / name)

    def add(self, pid):
        (self.path / "cgroup.procs").write_text(str(pid))

    def command(self, *argv):
        """A command line that runs argv inside the cgroup from its first instruction."""
        return ["sh", "-c", 'echo $$ >"$0/cgroup.procs" && exec "$@"', self.path, *argv]

    def remove(self):
        """Kills what is left inside, and removes the cgroup with all below it."""
        with contextlib.suppress(FileNotFoundError):
            (self.path / "cgroup.kill").write_text("1")
            wait_for(lambda: "populated 0" in (self.path / "cgroup.events").read_text(),
                     "the cgroup to empty")
            for folder in sorted(self.path.glob("**/"), reverse=True):
                folder.rmdir()

    def __str__(self):
        return str(self.path)
