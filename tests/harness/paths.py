"""Where things are. $KPROF_BUILD picks another build folder, and $KPROF another program."""

import os
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("KPROF_BUILD", ROOT / "build"))
KPROF = Path(os.environ.get("KPROF", BUILD / "kprof"))
WORKLOADS = ROOT / "tests" / "workloads"
FLAMEGRAPH_PL = "/usr/share/perl5/Devel/NYTProf/flamegraph.pl"
# Downloads, which outlive `make clean`.
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "kprof-test"
HOST_ARCH = "arm64" if os.uname().machine == "aarch64" else "amd64"
# The architecture of the VM, and so of the kprof and the workloads that are built for it.
ARCH = os.environ.get("KPROF_ARCH", HOST_ARCH)
GUEST_KPROF = KPROF if ARCH == HOST_ARCH else BUILD / ARCH / "kprof"
