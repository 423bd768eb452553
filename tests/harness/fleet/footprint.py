"""What a running agent holds and has used, as the kernel tells it."""

import os
import re
import time
from pathlib import Path

from ..descriptors import descriptor_infos


def _descriptor_facts(pid):
    return [dict(re.findall(r"^(\w+):\s*(.*)$", info, re.M)) for info in descriptor_infos(pid)]


def descriptors(pid):
    return len(os.listdir(f"/proc/{pid}/fd"))


def memory_bytes(pid):
    """Resident memory plus BPF maps. A ring buffer is in both, so this errs on the high side."""
    maps = {facts["map_id"]: int(facts["memlock"]) for facts in _descriptor_facts(pid)
            if "map_type" in facts}
    resident = re.search(r"VmRSS:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(resident[1]) * 1024 + sum(maps.values())


def peak_rss_bytes(pid):
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) * 1024


def own_cpu_seconds(pid):
    """Exact, where /proc/PID/stat counts in ticks; threads that have ended are included."""
    return time.clock_gettime(~pid << 3 | 2)  # the process's CPU clock, as glibc numbers it
