"""Crowds of processes, threads, stacks and files, namespaces, and running with few privileges."""

import os
import re
import shutil
import statistics
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from harness import KPROF, Folded, build_workload, run, wait_for
from harness.descriptors import descriptor_infos

CAPABILITIES = "+bpf,+perfmon,+sys_ptrace,+dac_read_search,+checkpoint_restore,+syslog"


@pytest.fixture
def tasks():
    return build_workload("capture/tasks.c")


def test_pids_are_those_of_kprofs_own_namespace(kprof):
    # The inner unshare is PID 2, so its child is 3 here and 1 to itself.
    script = f"""unshare --pid --fork {build_workload("hot.c")} >ready &
                 until [ -s ready ]; do :; done; "$@" """
    namespace = ["unshare", "--pid", "--fork", "--mount-proc", "sh", "-c", script, "sh"]
    folded = kprof("-p", 3, "--pids", "-F", 999, "-d", 0.3, prefix=namespace).folded
    assert folded.share("hot/3", "main", "hot") > 0.8


def test_brief_processes_are_named_in_proportion(kprof, tasks):
    folded = kprof.record("--rings", 2, "--", tasks, "brief").folded
    light, heavy = folded.count("main", "light"), folded.count("main", "heavy")
    assert light + heavy > 550
    assert heavy / (light + heavy) == pytest.approx(0.75, abs=0.1)


def test_cpu_time_of_brief_processes_is_the_kernels_own_account(kprof, spawn):
    script = "echo ready; read line; for i in $(seq 200); do /bin/true; done; exec sleep 0.5"
    target = spawn("sh", "-c", script, ready="ready", stdin=subprocess.PIPE)
    running = kprof.start_record("-p", target.pid, "--no-inline")
    target.stdin.close()
    usage = os.wait4(target.pid, 0)[2]
    assert running.wait().stats["target_cpu_seconds"] == pytest.approx(
        usage.ru_utime + usage.ru_stime, rel=0.15)


def test_twenty_thousand_processes_fill_no_table(kprof, tasks):
    result = kprof.record("--", tasks, "many")
    assert result.folded.count("_start", "main", "hot") > 140
    assert result.folded.count("_start", "main", "hot") == result.folded.count("hot")
    assert result.stats["lost"] == 0 and result.stats["samples"] == result.stats["taken"]


def test_fifty_thousand_paths_are_neither_lost_nor_swapped(kprof):
    result = kprof.record("-e", "page-faults", "-c", 1, "-U", "--no-inline", "--",
                          build_workload("capture/paths.c"))
    seen = Counter()
    for stack, count in result.folded.ending("touch").stacks.items():
        bits = stack[stack.index("main") + 1:-1]
        assert len(bits) == 16
        seen[sum(1 << i for i, name in enumerate(bits) if name == "one")] += count
    taken = Counter({path: 1 if path % 7 else 2 for path in range(50000)})
    assert not seen - taken
    assert sum((taken - seen).values()) <= result.stats["lost"]
    assert len(seen) > 10000


def test_threads_are_sampled_under_the_names_they_had(kprof, spawn, tasks):
    target = spawn(tasks, "threads", ready="ready", stdin=subprocess.PIPE)
    running = kprof.start_record("-p", target.pid, "-F", 999, "--threads")
    target.stdin.close()
    folded = running.wait().folded
    for name, function in (("early", "light"), ("late", "heavy")):
        each = [folded.count(re.compile(rf"^{name}-{n}/\d+$"), function) for n in range(3)]
        assert min(each) > 15 and sum(each) == folded.count(function)


def usage_of(pid):
    """Open descriptors, and bytes of memory with those of the BPF maps."""
    infos = list(descriptor_infos(pid))
    maps = sum(int(size) for info in infos for size in re.findall(r"memlock:\s+(\d+)", info))
    heap_kib = re.search(r"RssAnon:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1]
    return len(infos), maps + 1024 * int(heap_kib)


def test_churn_of_binaries_levels_off(kprof, cgroup, tmp_path):
    original = build_workload("hot.c", "-Wl,--build-id=0x" + "ab" * 20).read_bytes()
    running = kprof.start_record("--cgroup", cgroup, "-F", 999)

    def churn(numbers):
        for number in numbers:
            path = tmp_path / f"churn-{number}"
            path.write_bytes(original.replace(b"\xab" * 20, number.to_bytes(20, "little")))
            path.chmod(0o755)
        run(*cgroup.command("sh", "-c", "for each in churn-*; do ./$each 1.1e-3; done; rm churn-*"),
            cwd=tmp_path)

    # Only a binary that is sampled enters the caches, so each runs for longer than a period.
    # The largest cache holds 512.
    for first in range(0, 4000, 800):
        churn(range(first, first + 800))
    sizes = [usage_of(running.pid)[1]]
    for first in range(4000, 11200, 800):
        churn(range(first, first + 800))
        wait_for(lambda: usage_of(running.pid)[0] < 600, "descriptors to level off", 10)
        sizes.append(usage_of(running.pid)[1])
    # A leak shows in every round. A large unit of libc's DWARF, a copy of the kernel's table
    # or a hash table that doubles each shows in one.
    growth = [after - before for before, after in zip(sizes, sizes[1:])]
    assert statistics.median(growth) < 3e6 and max(growth) < 16e6
    assert len({stack[0] for stack in running.stop().folded.through("main", "hot").stacks}) > 5000


def test_capabilities_stand_in_for_root(spawn, public_dir):
    target = spawn(shutil.copy(build_workload("hot.c"), public_dir), ready="ready")
    dd = spawn("dd", "if=/dev/urandom", "of=/dev/null", "bs=64k")
    (public_dir / "hot").unlink()
    as_nobody = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
    program = shutil.copy(KPROF, public_dir)

    def with_capabilities(names, *args):
        return run(*as_nobody, f"--inh-caps={names}", f"--ambient-caps={names}", program, *args,
                   cwd=public_dir, env={"HOME": str(public_dir)}).stdout

    folded = Folded(with_capabilities(CAPABILITIES, "-p", f"{target.pid},{dd.pid}", "-F", 999,
                                      "-d", 0.4))
    assert folded.through("hot").share("_start", "main", "hot") > 0.8
    assert folded.through("dd").share("vfs_read_[k]") > 0.7
    assert with_capabilities(CAPABILITIES, "doctor", "-q") == ""

    own = shutil.copy(build_workload("hot.c"), public_dir)
    assert Folded(with_capabilities("+bpf,+perfmon", "--", own, 0.1)).share("main", "hot") > 0.8


def test_nothing_stays_in_the_kernel_after_kill_9(kprof, spawn):
    running = kprof.start_record("-p", spawn("sleep", 100).pid, "--wall")
    infos = "".join(descriptor_infos(running.pid))
    objects = set(re.findall(r"^(prog|map|link)_id:\s+(\d+)", infos, re.M))
    assert {kind for kind, _ in objects} == {"prog", "map", "link"}

    def remaining():
        return {(kind, number) for kind in ("prog", "map", "link") for number in
                re.findall(r"^(\d+):", run("bpftool", kind, status=None).stdout, re.M)} & objects

    assert remaining()
    running.process.kill()
    wait_for(lambda: not remaining(), "the kernel to free kprof's objects")
