"""The benchmark's native programs on the paths that the host cannot show.

The guests count instructions, so a sample costs the same share of a CPU on any host.
"""

import os
import re
import sys
from pathlib import Path

import pytest

from harness import build_workload, run, tool
from harness.paths import WORKLOADS
from harness.programs import NATIVE_PROGRAMS, PROGRAMS
from harness.vm import AS_NOBODY, STEADY, Vm

TOOLS = ("sh", "head", "sleep", "xz", "redis-cli", "gcc", "as", "setpriv")
PYTHON_FILES = """import json, re, sys
print(*{m.__file__ for m in sys.modules.values() if hasattr(m, "__file__")})"""
SHARES = {"sixty": 0.6, "thirty": 0.3, "ten": 0.1}


def files_read_by(name):
    if name == "python3":
        return run(sys.executable, "-S", "-c", "import os, site\n" + PYTHON_FILES).stdout.split()
    if name == "gcc":
        headers = run("gcc", "-O2", "-D_GNU_SOURCE", f"-I{WORKLOADS}", "-M",
                      WORKLOADS / "unwind/shapes.c").stdout
        return [run("gcc", "-print-prog-name=cc1").stdout.strip(),
                *map(os.path.normpath, re.findall(r"/\S+", headers))]
    return []


@pytest.fixture(scope="module", params=["nobody-on-6.1", "root-on-5.10"])
def record(request):
    """record(command, files) profiles a command of the host in the guest."""
    user, version = request.param.split("-on-")
    with Vm(version, **STEADY) as vm:
        for name in TOOLS:
            vm.put(tool(name), f"/usr/bin/{name}")
        vm.run("sysctl kernel.perf_event_paranoid=2")

        def in_guest(command, files=()):
            for file in [*files, *(word for word in command if Path(str(word)[:255]).is_file())]:
                vm.put(file)
            vm.run("chmod a+x /root")
            result = vm.record("-F", 999, "--no-inline", "--", *command, capture="auto",
                               prefix=AS_NOBODY if user == "nobody" else (), timeout=1200)
            assert ("Sampling without BPF" in result.stderr) == (user == "nobody")
            return result

        yield in_guest
        assert not vm.kernel_fault


@pytest.mark.parametrize("name", NATIVE_PROGRAMS)
def test_stacks_are_whole(record, name):
    result = record(PROGRAMS[name](0.25 if name == "gcc" else 0.5), files_read_by(name))
    whole = 1 - result.folded.share("[truncated]")
    print(f" {whole:.2%} of {result.folded.total} are whole, {result.stats['lost']} lost")
    assert result.folded.total > 200 and whole >= 0.99, result.stderr


def test_shares_are_right(record):
    own = record([build_workload("capture/split.c"), 1]).folded.through("main")
    shares = {name: own.share("_start", "main", name) for name in SHARES}
    print(f" {shares} of {own.total}")
    assert shares == pytest.approx(SHARES, abs=0.02)
