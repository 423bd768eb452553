"""Libraries that are mapped from inside another file are unwound and named, then and later."""

import pytest

from harness import build_workload
from harness.archives import aligned_zip, appended
from harness.elf_files import by_build_id, split

HOT = "first", "second"
PACKERS = {
    "zip": aligned_zip,
    "zip after a script": lambda members: aligned_zip(members, b"#!/bin/sh\n"),
    "other format": lambda members: appended(b"some header", members),
    "program": lambda members: appended(build_workload("hot.c").read_bytes(), members),
}


def library(hot, *flags):
    return build_workload("names/member.c", "-shared", "-fPIC", "-nostdlib", "-Wl,-e,work",
                          f"-DHOT={hot}", *flags)


def record(kprof, archive, pack, libraries, *options):
    members = {f"lib/{hot}.so": path.read_bytes() for hot, path in zip(HOT, libraries)}
    archive.write_bytes(pack(members))
    offsets = [archive.read_bytes().index(data) for data in members.values()]
    return kprof.record("-U", *options, "--", build_workload("names/archive_host.c"), archive,
                        *offsets)


def assert_named(result):
    for hot in HOT:
        assert result.folded.share("_start", "main", "work", hot) > 0.25


@pytest.mark.parametrize("kind", PACKERS)
def test_members_are_whole_and_named(kprof, tmp_path, kind):
    libraries = library("first"), library("second", "-fuse-ld=lld", "-Wl,--build-id=none")
    assert_named(record(kprof, tmp_path / "app", PACKERS[kind], libraries))


@pytest.mark.parametrize("kind", ["zip", "other format"])
def test_members_are_cached_and_named_from_a_recording(kprof, tmp_path, kind):
    debug = [by_build_id(library(hot), tmp_path / "debug") for hot in HOT]
    stripped = [split(library(hot), tmp_path / hot, path) for hot, path in zip(HOT, debug)]
    record(kprof, tmp_path / "app", PACKERS[kind], stripped, "-o", "run.pb.zst")
    assert not kprof("report", "run.pb.zst").folded.count("first")
    added = kprof("cache", "add", "--for", "run.pb.zst").stderr
    assert added.count("app!/lib/" if kind == "zip" else "app!0x") == 2
    (tmp_path / "app").unlink()
    kprof("cache", "add", *debug)
    assert_named(kprof("report", "run.pb.zst"))
