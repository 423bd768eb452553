"""A store loses nothing in silence, and is never where another user wants it."""

import os
import re
import shutil
import signal
import time

import pytest
from harness import build_workload, wait_for
from harness.fleet import Agent

NOBODY = 65534
SAMPLE = [({"process": "shop"}, ["main"], 1)]


@pytest.fixture
def idle(spawn):
    return ("-p", spawn("sleep", 600).pid)


@pytest.mark.parametrize("option, value", [("--max-age", "90m"), ("--max-size", "8K")])
def test_a_start_that_removes_most_of_a_store_says_so(kprof, store, idle, option, value):
    for hours in 5, 4, 3, 1, 0:
        store.add(SAMPLE, time.time() - hours * 3600)
    agent = Agent(kprof, store, *idle, "--max-age", "270m")
    agent.kill()
    assert len(store.files) == 4 and "removing" not in agent.stderr
    store.add(SAMPLE, time.time() - 7200)
    log = Agent(kprof, store, *idle, option, value).stderr
    assert f"removing 3 of the 5 recordings in {store}, to meet {option}\n" in log
    assert len(store.files) == 2


def test_a_store_last_written_long_before_the_clock_says_loses_nothing(kprof, store, idle):
    """That is how a store of 0.1 looks to an agent that starts under a clock 8 days ahead."""
    for days in 14, 8:
        then = time.time() - days * 86400
        os.utime(store.add(SAMPLE, then), (then, then))
    for _ in range(2):
        Agent(kprof, store, *idle).stop()
    assert kprof("report", store).folded.total == 2


def remove_contents(path):
    for entry in path.iterdir():
        shutil.rmtree(entry) if entry.is_dir() else entry.unlink()


@pytest.mark.parametrize("empty", [
    remove_contents, shutil.rmtree, lambda path: path.rename(path.with_name("moved")),
], ids=["emptied", "removed", "moved"])
def test_a_store_that_is_emptied_under_its_agent_recovers(kprof, store, idle, empty):
    for _ in range(3):
        store.add(SAMPLE)
    agent = Agent(kprof, store, *idle, "--interval", "1h")
    agent.running.process.send_signal(signal.SIGSTOP)
    empty(store.path)
    agent.running.process.send_signal(signal.SIGCONT)
    wait_for(lambda: "set up again" in agent.stderr, "the store to be made again", timeout=20)
    assert "removed 3 recordings" in agent.stderr
    assert agent.metric("store_recordings") == agent.metric("store_bytes") == 0
    assert agent.request("/api/series")[0] == 200
    assert "another agent" in kprof("agent", "--store", store, *idle, status=1).stderr
    agent.stop()
    assert list(map(store.number, store.files)) == [4]
    kprof("report", store)


def test_recordings_that_something_else_removes_are_logged(kprof, store, idle):
    yesterday = [store.add(SAMPLE, time.time() - 86400) for _ in range(2)]
    agent = Agent(kprof, store, *idle, "--interval", "1h")
    for file in yesterday:
        file.unlink()
    assert "removed 2 recordings" in agent.stop().stderr


def test_a_store_that_another_user_put_in_its_place_is_not_used(kprof, store, idle):
    agent = Agent(kprof, store, *idle, "--interval", "100ms")
    theirs = store.path.with_name("theirs")
    theirs.mkdir()
    os.chown(theirs, NOBODY, NOBODY)
    agent.running.process.send_signal(signal.SIGSTOP)
    store.path.rename(store.path.with_name("moved"))
    theirs.rename(store.path)
    agent.running.process.send_signal(signal.SIGCONT)
    wait_for(lambda: agent.request("/healthz")[0] == 503, "the agent to notice", timeout=20)
    agent.wait_for_more("store_failed_recordings_total", 2)
    assert len(re.findall("lost: another user has replaced", agent.stderr)) >= 2
    store.path.rmdir()
    wait_for(lambda: agent.request("/healthz")[0] == 200, "the agent to recover")


def test_another_users_link_on_the_way_leads_only_to_what_is_theirs(kprof, idle, tmp_path):
    for name, owner in ("roots", 0), ("theirs", NOBODY):
        (tmp_path / name).mkdir()
        (tmp_path / f"to-{name}").symlink_to(name)
        os.chown(tmp_path / name, owner, owner)
        os.lchown(tmp_path / f"to-{name}", NOBODY, NOBODY)
    (tmp_path / "own").symlink_to("to-roots")
    hot = build_workload("hot.c")

    for way in "to-roots", "own":
        for words in (["agent", *idle, "--store", f"{way}/new/store"],
                      ["cache", "add", hot, "--cache-dir", f"{way}/new/cache"]):
            assert "another user's link" in kprof(*words, status=1, timeout=20).stderr
    assert not os.listdir(tmp_path / "roots")
    kprof("cache", "add", hot, "--cache-dir", "to-theirs/cache")
    kprof("cache", "add", hot, "--cache-dir", "to-roots/cache", env={"SUDO_UID": str(NOBODY)})
    assert os.listdir(tmp_path / "theirs") == os.listdir(tmp_path / "roots") == ["cache"]
