"""Each way to fail gets one clear line and the right status, and outputs are handled with care."""

import os
import re
import shutil
import stat
import subprocess

import pytest

from harness import KPROF, Folded, build_workload, run, wait_for

NO_BTF = ["unshare", "-m", "sh", "-c", 'mount -t tmpfs none /sys/kernel/btf && exec "$@"', "sh"]
NO_CAPABILITIES = ["setpriv", "--bounding-set=-bpf,-perfmon,-sys_admin"]


def assert_one_line(stderr, pattern):
    assert re.fullmatch(f"kprof: .*{pattern}.*\n", stderr), stderr


@pytest.fixture
def hot():
    return ["--", build_workload("hot.c"), 0.05]


@pytest.mark.parametrize("words, status, pattern", [
    ("recrod", 2, "did you mean kprof record"),
    ("1234", 2, "did you mean kprof -p 1234"),
    ("record", 2, "nothing to sample"),
    ("--thraeds RUN", 2, "did you mean --threads"),
    ("-f svgg RUN", 2, "did you mean 'svg'"),
    ("-e page-fault RUN", 2, "did you mean 'page-faults'"),
    ("--unwind dwarf RUN", 2, "auto, copy or fp"),
    ("-d 5x RUN", 2, "-d '5x'.*500ms"),
    ("-d -1 RUN", 2, "-d '-1'"),
    ("-C 3-1 RUN", 2, "-C '3-1'.*0,2-5"),
    ("-F 0 RUN", 2, "least allowed is 1"),
    ("-F 9 -c 9 RUN", 2, "-F and -c"),
    ("--max-depth 8193 RUN", 2, "most allowed is 8192"),
    ("-U -K RUN", 2, "-U and -K"),
    ("--focus ( RUN", 2, "regular expression"),
    ("-e cycles:u RUN", 2, "none of perf's modifiers"),
    ("-e fsync RUN", 2, "expected a perf event .* SUBSYSTEM:NAME"),
    ("-e uprobe:libc: RUN", 2, "expected SUBSYSTEM:NAME"),
    ("-e uprobe:a:f,uprobe:b:f RUN", 2, "uprobe:f is named with two files"),
    ("-e a:1,a:2,a:3,a:4,a:5,a:6,a:7,a:8,a:9 RUN", 2, "at most 8 probes"),
    ("-e sched:sys_enter_write RUN", 1, "did you mean syscalls:sys_enter_write"),
    ("-e syscalls:sys_enter_wirte RUN", 1, "did you mean syscalls:sys_enter_write"),
    ("-e sched:sched_switch --slower-than 1ms RUN", 1, "sched:sched_switch is neither"),
    ("--slower-than 1ms RUN", 2, "there are none"),
    ("--resident -C 0 RUN", 2, "-C chooses CPUs only"),
    ("top -e uprobe:f --slower-than 1ms RUN", 2, "goes with kprof record"),
    ("-e cs,faults RUN", 2, "either context-switches or page-faults"),
    ("--wall -C 0 RUN", 2, "-C"),
    ("-p 4194305 4194306", 2, "commas"),
    ("-p 4194305 --cgroup x", 2, "exclude each other"),
    ("-p 4194305 --as nobody", 2, "needs a command"),
    ("-o out.png RUN", 2, r"out\.png.*\.folded"),
    ("-o a.txt -o ./a.txt RUN", 2, "twice"),
    ("--stats - RUN", 2, "--stats"),
    ("-p 4194305", 1, "4194305"),
    ("-t 4194305", 1, "4194305"),
    ("--cgroup /no/such", 1, "/no/such"),
    ("-C 8000 RUN", 1, "8000"),
    ("-F 99999999 RUN", 1, "limit.*perf_event_max_sample_rate"),
    ("-o no/such.txt RUN", 1, "no/such.txt: No such file"),
    ("-f folded -o home RUN", 1, "home: Is a directory"),
    ("-o /dev/full RUN", 1, "No space left"),
    ("--stats /proc/stats RUN", 1, "cannot write /proc/stats"),
    ("--debug-dir /no/such RUN", 1, "--debug-dir /no/such"),
    ("--as no-such-user RUN", 1, "no user 'no-such-user'"),
    ("-o a.txt -- no-such-program", 127, "no-such-program: command not found"),
    ("-o a.txt report x", 127, "for kprof report, put the options after it"),
    ("-- /etc/passwd", 126, "/etc/passwd: Permission denied"),
])
def test_mistake_is_refused_before_anything_runs(kprof, words, status, pattern):
    result = kprof(*words.replace("RUN", "-- touch ran").split(), status=status)
    assert_one_line(result.stderr, pattern)
    assert result.stdout == "" and os.listdir(kprof.folder) == ["home"]


@pytest.mark.parametrize("prefix, check, pattern", [
    (NO_CAPABILITIES, "privileges", "CAP_BPF and CAP_PERFMON.*--privileged"),
    (["unshare", "--map-root-user"], "privileges", "user namespace"),
    (NO_BTF, "BTF", "CONFIG_DEBUG_INFO_BTF"),
])
def test_unfit_host_is_explained_by_record_and_doctor(kprof, public_dir, prefix, check, pattern):
    kprof.program = shutil.copy(KPROF, public_dir)  # a user namespace cannot enter a private home
    assert_one_line(kprof("--capture", "bpf", "--", "true", prefix=prefix, status=1).stderr,
                    pattern)
    assert "Sampling without BPF" in kprof("--", "true", prefix=prefix).stderr
    assert re.search(f"^warn +{check} .*{pattern}(.|\n)*^warn +capture +by plain perf events",
                     kprof("doctor", prefix=prefix).stdout, re.M)


def test_doctor_samples_itself(kprof):
    assert re.search(r"^ok +trial +kprof took [1-9]\d* samples", kprof("doctor").stdout, re.M)


def test_kernel_that_can_deadlock_gets_frame_pointers_unless_overridden(kprof, hot):
    env = {"LD_PRELOAD": str(build_workload("capture/uname.c", "-shared", "-fPIC")),
           "FAKE_LINUX": "6.1.27"}
    assert re.search("^warn .*d319f344561d.*--assume-safe-kernel", kprof("doctor", env=env).stdout,
                     re.M)
    careful = kprof.record(*hot, env=env)
    assert "warning" in careful.stderr and careful.folded.share("hot", "hot") > 0.8
    assert careful.stats["causes"]["unsafe_kernel"] > 0.8 * careful.stats["samples"]
    assert careful.stats["copied_samples"] == careful.stats["walked_samples"] == 0
    assert kprof.record("--assume-safe-kernel", *hot, env=env).folded.share("main", "hot") > 0.8


def test_full_disk_costs_neither_the_old_file_nor_the_profile(kprof):
    script = """mkdir disk && mount -t tmpfs -o size=16k none disk && echo old >disk/out.txt
                "$@"; echo "$?"; "$@"; echo "$?"; cat disk/out.txt; ls -A disk"""
    fill = f"{build_workload('hot.c')} 0.05 >/dev/null; cat /dev/zero >disk/fill 2>/dev/null"
    result = kprof("-o", "disk/out.txt", "--", "sh", "-c", fill, env={"TMPDIR": "home"},
                   prefix=["unshare", "-m", "sh", "-c", script, "sh"])
    assert result.stdout.split() == ["1", "1", "old", "fill", "out.txt"]
    filled_meanwhile, full_before = result.stderr.splitlines(keepends=True)
    assert_one_line(full_before, "disk/out.txt: No space left on device; free some space")
    assert_one_line(filled_meanwhile, "No space left.*kprof report home/kprof-sh-")
    assert kprof("report", filled_meanwhile.split()[-1]).folded.count("main", "hot")


def test_directory_that_the_command_removes_does_not_cost_the_profile(kprof, hot):
    (kprof.folder / "out").mkdir()
    result = kprof("-o", "out/a.txt", "--", "sh", "-c", f"{hot[1]} 0.05 >/dev/null; rm -r out",
                   env={"TMPDIR": "home"}, status=1)
    assert_one_line(result.stderr, "out/a.txt: No such file.*kprof report home/kprof-sh-")
    assert kprof("report", result.stderr.split()[-1]).folded.count("main", "hot")


def test_closed_pipe_is_no_failure_and_spares_the_other_outputs(kprof, hot):
    running = kprof.start("-q", "-o", "-", "-o", "kept.txt", "--", "sh", "-c",
                          f"{hot[1]} 0.05; cat", stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    wait_for(lambda: "ready" in running.stderr)
    running.process.stdout.close()
    running.process.stdin.close()
    assert running.wait(0).stderr == "ready\n"
    assert Folded((kprof.folder / "kept.txt").read_text()).count("main", "hot")


def test_outputs_of_every_kind(kprof, spawn, hot):
    folder = kprof.folder
    (folder / "victim").write_text("precious")
    (folder / "link.txt").symlink_to("victim")
    (folder / "private.txt").touch(0o600)
    os.mkfifo(folder / "fifo")
    reader = spawn("cat", folder / "fifo", stdout=subprocess.PIPE)
    names = ["link.txt", "private.txt", "fifo", "/dev/null", "/dev/stdout", "a.svg"]
    result = kprof(*(f"--output={name}" for name in names), "--stats", "stats.json", *hot,
                   env={"SUDO_UID": "1234", "SUDO_GID": "2345"})
    assert result.folded.count("main", "hot")
    assert result.stdout == reader.stdout.read() == (folder / "link.txt").read_text()
    assert "<svg" in (folder / "a.svg").read_text()
    assert (folder / "victim").read_text() == "precious"
    assert stat.S_IMODE((folder / "private.txt").stat().st_mode) == 0o600
    assert stat.S_ISCHR(os.stat("/dev/null").st_mode) and (folder / "fifo").is_fifo()
    for name in ("link.txt", "a.svg", "stats.json"):
        assert ((folder / name).lstat().st_uid, (folder / name).lstat().st_gid) == (1234, 2345)

    os.chown(folder / "fifo", 4321, 4321)
    assert_one_line(kprof("-o", "fifo", *hot, status=1).stderr, "fifo: Operation not permitted")


@pytest.mark.parametrize("words, redirection, pattern", [
    ("report kept.txt -f table -o ./kept.txt", "", "kept.txt is an input too"),
    ("report other.txt link.txt -f pprof -o x.pprof -o kept.txt", "", "kept.txt is an input too"),
    ("report - -f svg -o kept.txt", "<kept.txt", "kept.txt is an input too"),
    *((f"report kept.txt {option} -o kept.txt", "", "kept.txt is an input too")
      for option in ("--focus a", "--ignore a", "-K", "--no-inline", "--plain", "--reverse",
                     "--label a=b", "--group-by host", "--since 1h", "--sample-type samples")),
    ("report kept.txt", ">>kept.txt", "standard output is an input too"),
    ("report other.txt --kallsyms kept.txt -o kept.txt", "", "kept.txt is an input too"),
    ("diff other.txt kept.txt -o kept.txt", "", "kept.txt is an input too"),
    ("--kallsyms kept.txt -o kept.txt -- true", "", "kept.txt is an input too"),
    ("--stats kept.txt -- ./kept.txt", "", "kept.txt is an input too"),
    ("report other.txt -o - -o kept.txt", ">>kept.txt", "one file twice"),
    ("--stats kept.txt -- true", ">>kept.txt", "--stats and the profile"),
])
def test_an_output_replaces_neither_an_input_nor_another_output(kprof, words, redirection, pattern):
    for name in "kept.txt", "other.txt":
        (kprof.folder / name).write_text("b 1\na 2\n")
    (kprof.folder / "link.txt").symlink_to("kept.txt")
    result = kprof(*words.split(), prefix=["sh", "-c", f'"$@" {redirection}', "sh"], status=2)
    assert_one_line(result.stderr, pattern)
    assert (kprof.folder / "kept.txt").read_text() == "b 1\na 2\n"
    assert sorted(os.listdir(kprof.folder)) == ["home", "kept.txt", "link.txt", "other.txt"]


@pytest.mark.parametrize("name", ["sum.txt", "sum.pb.gz", "sum.pb.zst"])
def test_report_adds_to_a_sum_in_place(kprof, name):
    kprof("report", "-", "-o", name, input="a 2\n")
    kprof("report", name, "-", "-o", name, input="a 1\nb 5\n")
    assert kprof("report", name).stdout == "a 3\nb 5\n"


def test_report_replaces_no_input_that_holds_more_than_the_sum(kprof):
    run(build_workload("go_profiles.go"), kprof.folder / "heap.pb.gz", kprof.folder / "cpu")
    kprof("-f", "recording", "-o", "recording.txt", "--", "true")
    (kprof.folder / "damaged.txt").write_text("a 1\nb 2\nc\n")
    (kprof.folder / "commented.txt").write_text("# the night's run\na 1\n")
    for name in "heap.pb.gz", "recording.txt", "damaged.txt", "commented.txt":
        before = (kprof.folder / name).read_bytes()
        assert f"{name} is an input too" in kprof("report", name, "-o", name, status=2).stderr
        assert (kprof.folder / name).read_bytes() == before


def test_user_is_told_of_a_place_that_is_not_theirs(public_dir):
    done = run("setpriv", "--reuid=65534", shutil.copy(KPROF, public_dir), "-o", "/out.txt", "--",
               "true", status=1)
    assert_one_line(done.stderr, "/out.txt: Permission denied")
