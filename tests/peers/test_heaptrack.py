"""The top stacks of --alloc and --leaks agree with heaptrack's, which sees every call."""

import collections

import pytest

from harness.allocators import UNLIMITED, release, start_leaky_service
from harness.heaptrack import read_heaptrack
from harness.redis import Redis

REQUESTS = 60000
DEPTH = 3


def by_callers(folded, names):
    """Bytes by the innermost frames, of those that both tools have names for."""
    totals = collections.Counter()
    for stack, size in folded.stacks.items():
        totals[tuple(frame for frame in stack if frame in names)[-DEPTH:]] += size
    return totals


def check_top_stacks(ours, theirs, count, margin):
    names = ours.frames & theirs.frames
    ours, theirs = by_callers(ours, names), by_callers(theirs, names)
    print(*(f"{size:12,} {ours[stack]:12,} {stack}" for stack, size in theirs.most_common(count)),
          sep="\n")
    assert ours.most_common(1)[0][0] in dict(theirs.most_common(2))
    for stack, size in theirs.most_common(count):
        assert ours[stack] == pytest.approx(size, rel=margin), stack


def record_both(kprof, pid, work):
    running = kprof.start_record("-p", pid, "--alloc", "--leaks", *UNLIMITED, "--no-inline", "-o",
                                 "heap.pb.zst")
    work()
    running.stop()
    return [kprof("report", "--no-inline", "--sample-type", name, "heap.pb.zst").folded
            for name in ("alloc", "leaks")]


def test_redis(kprof, spawn, tmp_path):
    server = Redis(spawn, tmp_path, prefix=("heaptrack", "-o", tmp_path / "theirs"))
    server.load(REQUESTS)
    server.stop()
    theirs = [profile.through("aeMain") for profile in
              read_heaptrack(next(tmp_path.glob("theirs.*")))]
    server = Redis(spawn, tmp_path)
    ours = record_both(kprof, server.process.pid, lambda: server.load(REQUESTS))
    check_top_stacks(ours[0], theirs[0], 5, 0.15)
    check_top_stacks(ours[1], theirs[1], 3, 0.3)


def test_python_with_a_leaking_extension(kprof, spawn, tmp_path):
    def serve(target):
        release(target)
        assert "done\n" in target.stdout

    target = start_leaky_service(spawn, "heaptrack", "-o", tmp_path / "theirs")
    serve(target)
    release(target)
    target.wait()
    theirs = read_heaptrack(next(tmp_path.glob("theirs.*")))
    target = start_leaky_service(spawn)
    ours = record_both(kprof, target.pid, lambda: serve(target))
    for mine, other, function in zip(ours, theirs, ("leaky_transform", "leaky_remember")):
        assert mine.stacks.most_common(1)[0][0][-1] == function
        assert other.stacks.most_common(1)[0][0][-1] == function
        assert mine.count(function) == pytest.approx(other.count(function), rel=0.15)
