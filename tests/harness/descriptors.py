"""What a running kprof has open: its descriptors, and the BPF maps behind them."""

import contextlib
import re
from pathlib import Path

from .process import run

MAP_NAME_BYTES = 15


def descriptor_infos(pid):
    """The text of each file in fdinfo, but for descriptors that are closed meanwhile."""
    for path in Path(f"/proc/{pid}/fdinfo").iterdir():
        with contextlib.suppress(FileNotFoundError):
            yield path.read_text()


def dump_map(pid, name):
    """The content of one of its BPF maps."""
    own = re.findall(r"^map_id:\s+(\d+)", "".join(descriptor_infos(pid)), re.M)
    named = re.findall(rf"^(\d+): \w+ +name {name[:MAP_NAME_BYTES]} ",
                       run("bpftool", "map").stdout, re.M)
    (number,) = set(own) & set(named)
    return run("bpftool", "map", "dump", "id", number).stdout
