"""`kprof record` gives true stacks of real programs, for every kind of target."""

import os
import re
import signal
import subprocess
from pathlib import Path

import pytest

from harness import FLAMEGRAPH_PL, Folded, build_workload, run, tool, wait_for, wait_for_cpu

SPLIT = {"sixty": 0.6, "thirty": 0.3, "ten": 0.1}


def test_known_split_is_reported_and_agrees_with_perf(kprof, tmp_path):
    split = build_workload("capture/split.c")
    ours = kprof.record("--", split, 0.8)
    run("perf", "record", "-qN", "-e", "cpu-clock", "-F", 999, "-o", tmp_path / "perf.data",
        split, 0.8)
    theirs = run("perf", "script", "-i", tmp_path / "perf.data", "-F", "ip,sym").stdout.split()
    for name, share in SPLIT.items():
        assert ours.folded.share("split", "_start", "main", name) == pytest.approx(share, abs=0.07)
        assert ours.folded.share(name) == pytest.approx(
            theirs.count(name) / sum(map(theirs.count, SPLIT)), abs=0.1)

    stats = ours.stats
    assert stats["samples"] == ours.folded.total == stats["taken"] == pytest.approx(800, rel=0.25)
    assert stats["complete_stacks"] >= 0.99 * stats["samples"]
    assert 4 * stats["samples"] < stats["named_frames"] <= stats["frames"]
    assert stats["copied_samples"] + stats["walked_samples"] > 0.9 * stats["samples"]
    assert stats["seconds"] > 0.7 and stats["lost"] == 0
    assert min(stats[key] for key in ("collector_cpu_seconds", "peak_rss_bytes",
                                      "sent_bytes_per_sample")) > 0
    assert "bpf_ns_per_sample" in stats and isinstance(stats["causes"], dict)
    summary = re.search(r"([\d,]+) samples in .* CPU time predicts (\d+)\), none lost", ours.stderr)
    assert int(summary[1].replace(",", "")) == stats["samples"]
    assert int(summary[2]) == pytest.approx(800, rel=0.15)


def test_dd_shows_its_kernel_stack(kprof, spawn):
    dd = spawn("dd", "if=/dev/urandom", "of=/dev/null", "bs=64k")
    folded = kprof.record_pid(dd.pid, "-o", "-", "-o", "dd.pb.zst", cpu_seconds=0.3).folded
    assert folded.share("dd", re.compile("read"), "vfs_read_[k]", re.compile("random")) > 0.7

    def frames(option):
        return kprof("report", "dd.pb.zst", option).folded.frames - {"dd"}

    assert all(frame.endswith("_[k]") for frame in frames("-K")) and frames("-K")
    assert not any(frame.endswith("_[k]") for frame in frames("-U")) and frames("-U")
    assert "vfs_read" in frames("--plain")
    assert f"dd/{dd.pid}" in frames("--pids") & frames("--threads")


def test_shell_loop_shows_its_short_programs(kprof):
    hot = build_workload("hot.c")
    script = f"for i in $(seq 30); do {hot} 0.004; head -c 1000000 /dev/zero | sha256sum; done"
    result = kprof.record("--", "sh", "-c", script)
    assert result.folded.count("hot", "main", "hot") > 60
    assert result.folded.count("sha256sum") > 10
    assert result.stats["samples"] + result.stats["causes"]["brief_threads"] == pytest.approx(
        999 * result.stats["target_cpu_seconds"], 0.35)
    assert result.stderr.count("ready") == 30, "the command's output is not in the profile"


def test_samples_kept_and_lost_add_up_while_the_reader_is_stopped(kprof, spawn):
    target = spawn(build_workload("capture/tasks.c"), "deep", ready="ready")
    running = kprof.start_record("-p", target.pid, "-F", 999, "--unwind", "copy", "-q")
    running.process.send_signal(signal.SIGSTOP)
    wait_for_cpu(target.pid, 1.2)
    target.kill()
    running.process.send_signal(signal.SIGCONT)
    result = running.wait()
    stats = result.stats
    assert stats["lost"] == stats["causes"]["ring_full"] > 0
    assert result.folded.total + stats["lost"] == stats["taken"] > 900
    assert re.fullmatch(r"warning: [\d.]+% of samples were lost: .* Fix: .*-F.*\n", result.stderr)


@pytest.mark.parametrize("options, follows", [([], True), (["--no-children"], False)])
def test_later_children_are_followed_and_named_after_their_end(kprof, spawn, options, follows):
    target = spawn(build_workload("capture/tasks.c"), "child", ready="ready", stdin=subprocess.PIPE)
    running = kprof.start_record("-p", target.pid, "-F", 999, *options)
    target.stdin.close()
    folded = running.wait().folded
    assert folded.count("main", "hot") > 50
    assert folded.count("main", "heavy") > 50 if follows else not folded.count("heavy")


def test_thread_cgroup_and_cpu_narrow_the_target(kprof, spawn, cgroup):
    cpus = sorted(os.sched_getaffinity(0))
    pair = spawn(*cgroup.child("inner").command(build_workload("capture/tasks.c"), "pair"),
                 ready="ready")
    outsider = spawn(build_workload("hot.c"), ready="ready")
    (thread,) = set(map(int, os.listdir(f"/proc/{pair.pid}/task"))) - {pair.pid}
    os.sched_setaffinity(pair.pid, cpus[:1])
    os.sched_setaffinity(thread, cpus[-1:])
    wanted = [(["-t", thread], {"light"}), (["--cgroup", cgroup], {"light", "heavy"}),
              (["-p", pair.pid, "-C", cpus[0]], {"heavy"} if cpus[1:] else {"light", "heavy"}),
              (["-p", f"{pair.pid},{outsider.pid}"], {"light", "heavy", "hot"})]
    runs = [kprof.start_record("-F", 999, *target) for target, _ in wanted]
    wait_for_cpu(pair.pid, 0.2)
    for running, how, (_, functions) in zip(
            runs, [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGINT], wanted):
        assert running.stop(how).folded.frames & {"light", "heavy", "hot"} == functions


def test_idle_target_suggests_wall(kprof, spawn):
    sleeper = spawn("sleep", 100)
    wait_for(lambda: "nanosleep" in Path(f"/proc/{sleeper.pid}/wchan").read_text())
    idle = kprof.record("-p", sleeper.pid, "-d", "200ms")
    assert idle.stdout == "" and re.fullmatch("No samples .* --wall.\n", idle.stderr)
    assert idle.stats["seconds"] >= 0.2
    mostly = kprof.record("--", "sh", "-c", f"{build_workload('hot.c')} 0.03; sleep 0.4")
    assert re.search("ran for .* blocked or waiting for a CPU.*--wall", mostly.stderr)


def test_summary_names_the_file_that_lacks_names(kprof):
    result = kprof.record("--", build_workload("hot.c", "-s", name="bare"), 0.1)
    warning = re.search(r"warning: ([\d.]+)% of samples have unnamed frames in bare.*stripped.*"
                        r"Fix: .*--debug-dir", result.stderr)
    assert float(warning[1]) > 80


@pytest.mark.parametrize("script, status", [("exit 7", 7), ("kill -SEGV $$", 139)])
def test_status_of_the_command_is_passed_on_with_its_profile(kprof, script, status):
    result = kprof.record("--", "sh", "-c", f"{build_workload('hot.c')} 0.03; {script}",
                          status=status)
    assert result.folded.count("main", "hot")


def test_command_is_ended_at_the_deadline_or_by_a_signal(kprof):
    # The pipe closes only when the grandchild has ended too.
    script = f"{build_workload('hot.c')}; :"
    assert kprof.record("-d", "0.2", "--", "sh", "-c", script, timeout=30).stats["seconds"] >= 0.2

    running = kprof.start_record("--", "sh", "-c", script)
    wait_for(lambda: "ready" in running.stderr)
    assert running.stop(signal.SIGTERM, status=143).stats is not None


def test_second_signal_kills_a_stubborn_command_and_keeps_the_profile(kprof):
    running = kprof.start_record("--", "sh", "-c", "trap '' TERM; echo ready; exec sleep 600")
    wait_for(lambda: "ready" in running.stderr)
    running.process.terminate()
    wait_for(lambda: "Waiting for sh" in running.stderr)
    assert running.stop(signal.SIGTERM, status=137).stats is not None


def test_command_starts_as_it_would_without_kprof(kprof):
    look = ["sh", "-c", "ulimit -n; ls /proc/$$/fd; exec grep -E 'Sig(Blk|Ign)' /proc/self/status"]
    assert kprof("-o", "/dev/null", "--", *look).stdout == run(*look).stdout
    assert kprof("record", "--as", "nobody", "-o", "/dev/null", "sh", "-c", "id; echo $USER",
                 cwd="/").stdout == run("id", "nobody").stdout + "nobody\n"


def test_hostile_names_pass_through_flamegraph_pl(kprof):
    names = ["a;b", "tab\there\x1b[2J", os.fsdecode("é".encode() * 8), "worker 3", "<&>"]
    kprof("-F", 999, "-o", "names.pb.zst", "--", build_workload("capture/tasks.c"), "names", *names)
    for options in ([], ["--reverse"], ["--plain", "-K"]):
        text = kprof("report", "names.pb.zst", *options).stdout
        folded = Folded(text)
        assert "\x1b" not in text and "\t" not in text
        drawn = run("perl", FLAMEGRAPH_PL, input=text)
        assert drawn.stderr == "" and f"all ({folded.total:,} samples" in drawn.stdout
        run(tool("xmllint"), "--noout", "-", input=drawn.stdout)
    threads = kprof("report", "names.pb.zst", "--threads").folded.frames
    assert {"a:b", "worker 3", "é" * 7 + "\ufffd"} <= {f.rpartition("/")[0] for f in threads}
