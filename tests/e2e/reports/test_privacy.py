"""What outputs give away, and to whom."""

import gzip
import os
import stat

import pytest

from harness import build_workload, run

SECRET = "hunter2"
OUTPUTS = ["a.html", "a.svg", "a.speedscope.json", "a.pb.gz", "a.pb.zst", "a.folded"]
TO_ALL = [f"--output={name}" for name in OUTPUTS]
COMMAND = ["sh", "-c", 'exec "$1" 0.02', f"--password={SECRET} 'x' (y)", build_workload("hot.c")]


def content(path):
    if path.suffix == ".zst":
        return run("zstd", "-dc", path, text=False).stdout
    return gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()


def holding_the_secret(folder, names=OUTPUTS):
    return [name for name in names if SECRET.encode() in content(folder / name)]


def test_arguments_are_in_no_output_unless_kept(kprof):
    result = kprof("-v", *TO_ALL, "--", *COMMAND)
    assert not holding_the_secret(kprof.folder) and SECRET not in result.stderr
    assert '"name":"sh"' in (kprof.folder / "a.speedscope.json").read_text()
    kprof("--keep-args", *TO_ALL, *COMMAND)
    assert holding_the_secret(kprof.folder) == OUTPUTS[:-1]
    assert SECRET not in kprof("top", "--", *COMMAND).stdout


def test_arguments_in_a_recording_stay_there(kprof):
    for name in "one.pb.zst", "two.pb.zst":
        kprof("--keep-args", "-o", name, "--", *COMMAND)
    # This sum has the runs' target, but not kprof's command lines, which differ.
    kprof("report", "--keep-args", "one.pb.zst", "two.pb.zst", "-o", "sum.pb.zst")
    assert holding_the_secret(kprof.folder, ["sum.pb.zst"])
    for name in "one.pb.zst", "sum.pb.zst":
        kprof("report", name, *TO_ALL)
        assert not holding_the_secret(kprof.folder)
        kprof("diff", name, "two.pb.zst", "-o", "a.html", "-o", "a.svg")
        assert not holding_the_secret(kprof.folder)


def test_a_sum_of_runs_by_name_keeps_its_whole_target(kprof):
    for name in "one.pb.zst", "two.pb.zst":
        kprof("--name", "never-started", "-d", 0.1, "-o", name)
    kprof("report", "one.pb.zst", "two.pb.zst", "-o", "sum.pb.zst")
    assert '"name":"all processes of never-started"' in kprof(
        "report", "sum.pb.zst", "-f", "speedscope").stdout


def test_a_rescued_recording_is_private_and_holds_no_arguments(kprof):
    (kprof.folder / "out").mkdir()
    result = kprof("-o", "out/a.txt", "--", "sh", "-c", "rm -r out", SECRET,
                   env={"TMPDIR": "home"}, status=1)
    rescued = result.stderr.split()[-1]
    assert stat.S_IMODE((kprof.folder / rescued).stat().st_mode) == 0o600
    assert not holding_the_secret(kprof.folder, [rescued])


def test_root_follows_another_users_link_only_to_that_users_folder(kprof):
    for name, owner in ("roots", 0), ("theirs", 1234):
        (kprof.folder / name / "below").mkdir(parents=True)
        os.chown(kprof.folder / name, owner, owner)
        (kprof.folder / f"to_{name}").symlink_to(name)
        os.lchown(kprof.folder / f"to_{name}", 1234, 1234)
    (kprof.folder / "indirect").symlink_to("to_roots/below")
    for path in "to_roots/a.txt", "to_roots/below/a.txt", "indirect/a.txt":
        refused = kprof("report", "-", "-o", path, input="a 1\n", status=1)
        assert "another user's link" in refused.stderr
    kprof("cache", "add", COMMAND[-1], "--cache-dir", "to_roots/below/cache", status=1)
    assert [path.name for path in (kprof.folder / "roots").rglob("*")] == ["below"]
    kprof("report", "-", "-o", "to_theirs/a.txt", "-o", "roots/below/a.txt", input="a 1\n")
    kprof("report", "-", "-o", "to_roots/a.txt", input="a 1\n", env={"SUDO_UID": "1234"})


@pytest.mark.parametrize("spelling", ["{}/secret", "/proc/self/cwd/secret"])
def test_annotate_shows_only_source_that_the_asker_could_read(kprof, public_dir, spelling):
    closed = public_dir / "closed"
    inner = closed / "open"
    inner.mkdir(parents=True)
    (inner / "secret").write_text(f"{SECRET}\n")
    (kprof.folder / "liar.c").write_text(
        f'#include "spin.h"\n#line 1 "{spelling.format(inner)}"\n'
        "int main(void) { SPIN(0.05); }\n")
    kprof("-o", "run.pb.zst", "--", build_workload(kprof.folder / "liar.c"))

    def is_shown(*options, uid=None):
        env = {"SUDO_UID": str(uid), "SUDO_GID": str(uid)} if uid else {}
        return SECRET in kprof("annotate", "main", kprof.folder / "run.pb.zst", *options, env=env,
                               cwd=inner).stdout

    assert is_shown() == spelling.startswith("{")
    closed.chmod(0o700)
    os.chown(closed, 1234, 1234)
    assert not is_shown() and is_shown("--source-dir", ".")
    assert not is_shown(uid=2345) and not is_shown("--source-dir", ".", uid=2345)
    assert is_shown("--source-dir", ".", uid=1234)
