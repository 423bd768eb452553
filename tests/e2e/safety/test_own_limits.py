"""kprof under limits of its own, on open files and on memory."""

import random
import re
import shutil
from pathlib import Path

from harness import build_workload, run
from harness.advice import Advice
from harness.cgroup import cgroup_mount

MIB = 1 << 20


def test_with_few_descriptors_the_cause_is_the_limit_and_not_a_gone_file(kprof, tmp_path):
    plugin = build_workload("names/plugin.c", "-DHOT=hot", "-shared", "-fPIC")
    libraries = [shutil.copy(plugin, tmp_path / f"plugin{number}.so") for number in range(60)]
    script = ("import ctypes, sys\n"
              "for library in list(map(ctypes.CDLL, sys.argv[1:])):\n"
              "    library.work(ctypes.c_double(0.004))")

    def record(limit, **options):
        return kprof.record("--", "/usr/bin/python3", "-c", script, *libraries,
                            prefix=["sh", "-c", f'ulimit -n {limit} && exec "$@"', "sh"], **options)

    # Each limit runs out somewhere else: while BPF is loaded or attached, at the perf events, at
    # the program, or at its libraries.
    for limit in (24, 48, 54, 58, 61, 64, 67, 70, 110):
        result = record(limit, status=None)
        assert "limit on open files" in result.stderr and "ulimit -n" in result.stderr
        assert not re.search("(file|tables) was gone|refused", result.stderr)
    causes = result.stats["causes"]
    assert causes["no_descriptor"] and causes["unwind_no_descriptor"]
    Advice("raise its hard limit, as with ulimit -n 4096").given_for("no_descriptor", result)
    Advice("on open files: raise its hard limit, as with ulimit -n 4096").taken_from(
        record(24, status=1).stderr)
    causes = record(4096).stats["causes"]
    assert not causes["no_descriptor"] and not causes["unwind_no_descriptor"]


def seeing_a_limit_of(limit_bytes):
    """A prefix under which kprof's cgroup seems to have this limit. tests/vm has a real one."""
    own = Path("/proc/self/cgroup").read_text().split("0::")[1].strip()
    script = 'mount -t tmpfs none "$0" && mkdir -p "$0$1" && echo $2 >"$0$1/memory.max"'
    return ["unshare", "-m", "sh", "-c", f'{script} && shift 2 && exec "$@"', cgroup_mount(), own,
            limit_bytes]


def test_the_profile_stops_growing_well_within_the_cgroups_limit(kprof):
    result = kprof.record("-o", "out.pb.zst", "-o", "out.html", "--no-inline", "-U", "-e",
                          "page-faults", "-c", 1, "--max-profile-size", "1G", "--",
                          build_workload("capture/paths.c"), prefix=seeing_a_limit_of(33 * MIB))
    stats = result.stats
    assert stats["causes"]["out_of_memory"] and not stats["causes"]["profile_full"]
    assert stats["samples"] > 1000 and stats["samples"] + stats["lost"] == stats["taken"]


def test_a_cgroup_with_too_little_memory_left_is_refused(kprof):
    refused = kprof.run("--", "true", prefix=seeing_a_limit_of(8 * MIB), status=1)
    more, = Advice("raise its limit by {} MiB").taken_from(refused.stderr)
    kprof.run("--", "true", prefix=seeing_a_limit_of((8 + int(more)) * MIB))


def test_dwarf_that_would_not_fit_in_the_cgroup_is_left_packed(kprof, tmp_path):
    program, strings = tmp_path / "hot", tmp_path / "strings"
    run("objcopy", f"--dump-section=.debug_str={strings}", build_workload("hot.c"), program)
    strings.write_bytes(strings.read_bytes() + random.Random(1).randbytes(MIB) + bytes(23 * MIB))
    run("objcopy", f"--update-section=.debug_str={strings}", program)
    run("objcopy", "--compress-debug-sections=zlib", program)

    def record(limit_bytes):
        return kprof.record("--lines", "--", program, 0.05, prefix=seeing_a_limit_of(limit_bytes))

    tight, ample = record(60 * MIB), record(100 * MIB)
    assert tight.stats["causes"]["dwarf_out_of_memory"] == 1 and tight.folded.count("main", "hot")
    assert "hot.c:" in ample.stdout and not ample.stats["causes"]["dwarf_out_of_memory"]
