"""Store directories, read and written from their description in docs/fleet.md."""

import contextlib
import time
from datetime import datetime, timezone
from pathlib import Path

from ..process import run
from .protobuf import Pprof, encode

PERIOD_NS = 10_000_000
CUT, MARK = "[truncated]", 4


def rfc3339(seconds):
    return datetime.fromtimestamp(seconds, timezone.utc).isoformat()


def _recording(samples, start_ns, kind, host, lost, unit):
    strings, functions = {"": 0}, {}

    def text(string):
        return strings.setdefault(string, len(strings))

    fields = [(1, encode((1, text("samples")), (2, text("count"))))]
    fields += [(number, encode((1, text(kind)), (2, text(unit)))) for number in (1, 11)]
    for labels, stack, count in samples:
        fields.append((2, encode(
            *((1, functions.setdefault(name, len(functions) + 1)) for name in stack[::-1]),
            (2, count), (2, count * PERIOD_NS),
            *((3, encode((1, text(key)), (2, text(value))))
              for key, value in {"host": host, **labels}.items()))))
    for name, number in functions.items():
        fields.append((4, encode((1, number), (4, encode((1, number))),
                                 (1000, MARK if name == CUT else 0))))
        fields.append((5, encode((1, number), (2, text(name)))))
    total = encode((1, text("samples")), (2, sum(count for *_, count in samples)))
    losses = [(field, encode((1, text(name)), (2, lost)))
              for field, name in ((11, "lost"), (12, "ring_full")) if lost]
    cut = sum(count for _, stack, count in samples if CUT in stack)
    whole = sum(count for _, stack, count in samples if CUT not in stack)
    cuts = [(11, encode((1, text("complete_stacks")), (2, whole))),
            (12, encode((1, text("no_unwind_info")), (2, cut)))]
    sampled = encode((1, text("sampling_ns")), (2, 10**10))
    measure = 0 if kind == "cpu" else 1 if unit == "bytes" else 2
    fields.append((1000, encode((1, 1), (2, measure), (6, text(host)), (10, 100),
                                (11, total), (11, sampled), *losses, *cuts)))
    fields += [(9, start_ns), (10, 10**10), (12, 0 if unit == "bytes" else PERIOD_NS)]
    return encode(*fields, *((6, string.encode()) for string in strings))


class Store:
    def __init__(self, path):
        self.path = Path(path)

    def __str__(self):
        return str(self.path)

    @property
    def files(self):
        """Its recordings, in the order of writing."""
        return sorted(self.path.glob("????-??-??/??????.?????????-*.pb.zst"), key=self.number)

    @staticmethod
    def number(file):
        return int(file.name.split("-")[1].split(".")[0])

    @property
    def last_number(self):
        return max(map(self.number, self.files), default=0)

    @staticmethod
    def read(file):
        return Pprof(run("zstd", "-dc", file, text=False).stdout)

    def add(self, samples, start=None, kind="cpu", host="here", lost=0, unit="nanoseconds"):
        """Adds a recording of (labels, function names from the root, count), at 100 Hz."""
        start = time.time() if start is None else start
        seconds, ns = divmod(int(start * 1e6) * 1000, 10**9)
        name = time.strftime("%Y-%m-%d/%H%M%S", time.gmtime(seconds))
        file = self.path / f"{name}.{ns:09}-{self.last_number + 1}.pb.zst"
        file.parent.mkdir(parents=True, exist_ok=True)
        (self.path / "kprof-store").write_text("kprof store 1\n")
        data = _recording(samples, seconds * 10**9 + ns, kind, host, lost, unit)
        file.write_bytes(run("zstd", input=data, text=False).stdout)
        return file


class SmallDisk:
    """A file system of `size` that holds `store`. It is mounted only in a process of `spawn`."""

    def __init__(self, spawn, folder, size):
        folder.mkdir()
        holder = spawn("unshare", "--mount", "sh", "-c",
                       f'mount -t tmpfs -o size={size} none "$0" && echo ready && exec sleep 600',
                       folder, ready="ready")
        root = Path(f"/proc/{holder.pid}/root{folder}")
        self.store = Store(root / "store")
        self._ballast = root / "ballast"

    def fill(self):
        with open(self._ballast, "ab", buffering=0) as ballast, contextlib.suppress(OSError):
            while True:
                ballast.write(bytes(4096))

    def make_room(self):
        self._ballast.unlink()
