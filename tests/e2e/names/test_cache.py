"""kprof cache, and recordings that are named after the fact."""

import os

import pytest

from harness import build_workload, run
from harness.elf_files import build_id, code_of, put, split


def listed(kprof, *options):
    """Maps each build ID to the other fields of its line."""
    rows = (row.split("\t") for row in kprof("cache", "list", *options).stdout.splitlines())
    return {row[0]: row[1:] for row in rows}


def test_stripped_recording_gains_names_after_cache_add(kprof, tmp_path):
    program = build_workload("names/inlined.c")
    stripped = split(program, tmp_path / "server", tmp_path / "elsewhere/names")
    result = kprof.record("-U", "-o", "run.pb.zst", "-o", "run.folded", "--", stripped, 0.1)
    assert "debug" in result.stderr and result.stats["causes"]["stripped"]
    stripped.unlink()
    kprof("cache", "add", build_workload("hot.c"))
    before = kprof("report", "-U", "run.pb.zst")
    assert before.stdout == (tmp_path / "run.folded").read_text()
    assert before.folded.self_share(f"[server+{code_of(program, 'hot').start:#x}]") > 0.6

    kprof("cache", "add", "elsewhere/names")
    after = kprof("report", "-U", "run.pb.zst").folded
    assert after.self_share("main", "hot", "outer_[i]", "inner_[i]") > 0.6
    assert after.total == before.folded.total


@pytest.mark.parametrize("flags", [[], ["-Wl,--build-id=none"]], ids=["with ID", "without"])
def test_recording_keeps_its_names_when_another_binary_takes_the_path(kprof, tmp_path, flags):
    path = put(build_workload("names/inlined.c", *flags), tmp_path / "server")
    kprof.record("--lines", "-o", "run.pb.zst", "-o", "a.folded", "--", path, 0.05)
    path.unlink()
    put(build_workload("hot.c", *flags), path)
    assert kprof("report", "--lines", "run.pb.zst").stdout == (tmp_path / "a.folded").read_text()
    assert "inner (" in (tmp_path / "a.folded").read_text()


def test_add_for_takes_all_that_a_recording_needs(kprof, tmp_path):
    program = build_workload("names/inlined.c")
    stripped = split(program, tmp_path / "server", tmp_path / "debug/server.debug")
    kprof.record("-U", "-o", "run.pb.zst", "--", stripped, 0.05)
    kprof("cache", "add", "--for", "run.pb.zst", "--debug-dir", "debug", "--cache-dir", "taken")
    builds = listed(kprof, "--cache-dir", "taken")
    assert builds[build_id(program)][2:] == ["debuginfo,executable", str(stripped)]
    assert any("libc.so" in fields[3] for fields in builds.values())

    stripped.unlink()
    named = kprof("report", "-U", "--cache-dir", "taken", "run.pb.zst").folded
    assert named.share("main", "hot", "inner_[i]") > 0.5
    assert build_id(program) in kprof("cache", "add", "--for", "run.pb.zst", status=1).stderr


def test_add_for_tells_of_a_kernel_that_it_cannot_take(kprof, tmp_path):
    kprof("-o", "run.pb.zst", "--", "dd", "if=/dev/zero", "of=/dev/null", "bs=1M", "count=500")
    assert "left out" not in kprof("cache", "add", "--for", "run.pb.zst").stderr
    [running] = [digits for digits, fields in listed(kprof).items() if "[kernel]" in fields[3]]
    other = "a" * len(running)
    plain = run("zstd", "-dc", tmp_path / "run.pb.zst", text=False).stdout
    (tmp_path / "other.pb").write_bytes(plain.replace(running.encode(), other.encode()))
    assert f"{other} is left out" in kprof("cache", "add", "--for", "other.pb").stderr
    assert other not in listed(kprof)


def test_add_list_remove_and_prune(kprof, tmp_path):
    one, two = build_workload("hot.c"), build_workload("names/inlined.c")
    assert not listed(kprof) and not (tmp_path / "home/.cache/kprof").exists()
    kprof("cache", "add", one, two, split(one, tmp_path / "poorer"))
    assert {digits: int(fields[0]) for digits, fields in listed(kprof).items()} == \
        {build_id(path): path.stat().st_size for path in (one, two)}
    kprof("cache", "remove", build_id(one))
    assert "not in the cache" in kprof("cache", "remove", one, status=1).stderr
    kprof("cache", "prune")
    assert list(listed(kprof)) == [build_id(two)]
    kprof("cache", "add", "--max-size", max(one.stat().st_size, two.stat().st_size), one)
    assert list(listed(kprof)) == [build_id(one)]
    assert "--max-size" in kprof("cache", "add", "--max-size", "1K", two, status=1).stderr
    kprof("cache", "prune", "--max-size", 0)
    assert not listed(kprof)


def test_bad_files_are_named_and_keep_no_good_one_out(kprof, tmp_path):
    good = build_workload("hot.c")
    (tmp_path / "text").write_text("not a program, but longer than ELF's magic")
    (tmp_path / "cut").write_bytes(build_workload("names/inlined.c").read_bytes()[:5000])
    os.mkfifo(tmp_path / "fifo")
    errors = kprof("cache", "add", "text", "cut", "fifo", "absent", good,
                   build_workload("names/inlined.c", "-Wl,--build-id=none"), status=1).stderr
    for words in ("text is not an ELF file", "cut short", "fifo is not", "absent: No such file",
                  "no build ID"):
        assert words in errors
    assert list(listed(kprof)) == [build_id(good)]
    for words in (["ad", "x"], ["add"], ["list", "x"], ["prune", "--kernel"]):
        kprof("cache", *words, status=2)


def test_processes_share_the_cache_within_its_limit(kprof):
    files = [build_workload("hot.c"), build_workload("names/inlined.c"),
             build_workload("names/changes.c")]
    limit = max(path.stat().st_size for path in files)
    runs = [kprof.start("cache", *words) for path in files * 3
            for words in (["add", "--max-size", limit, path], ["list"])]
    for running in runs:
        running.wait()
    (digits, fields), = listed(kprof).items()
    assert {build_id(path): path.stat().st_size for path in files}[digits] == int(fields[0])


@pytest.mark.parametrize("spelling", ["planted", "planted/"])
def test_link_that_another_user_planted_is_refused(kprof, tmp_path, spelling):
    (tmp_path / "victim").mkdir()
    (tmp_path / "planted").symlink_to("victim")
    os.lchown(tmp_path / "planted", 65534, 65534)
    result = kprof("cache", "add", "--cache-dir", spelling, build_workload("hot.c"), status=1)
    assert "another user" in result.stderr and not os.listdir(tmp_path / "victim")


def test_add_remembers_its_limit_and_prune_does_not(kprof):
    one, two = build_workload("hot.c"), build_workload("names/inlined.c")
    kprof("cache", "add", "--max-size", max(one.stat().st_size, two.stat().st_size), one)
    kprof("cache", "add", "--max-size", "1K", two, status=1)
    kprof("cache", "add", two)
    assert list(listed(kprof)) == [build_id(two)]

    kprof("cache", "add", "--max-size", "10G", two)
    large = kprof.folder / "home/.cache/kprof/builds-v1/ab01/executable"
    large.parent.mkdir()
    large.touch()
    os.truncate(large, 5 << 30)
    assert "warning" not in kprof("cache", "add", one).stderr + kprof("cache", "prune").stderr
    assert len(listed(kprof)) == 3
    kprof("cache", "prune", "--max-size", 0)
    kprof("cache", "add", one, two)
    assert len(listed(kprof)) == 2
