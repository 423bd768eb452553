"""What earlier releases stored opens whole. tests/samples has a sample of each format's version."""

import json
import re
import shutil

import pytest
from harness import Folded, build_workload, run
from harness.fleet import Agent, Store
from harness.fleet.clickhouse import roll_up
from harness.fleet.protobuf import decode
from harness.samples import SAMPLES, ask

FOLDERS = sorted(path.name for path in SAMPLES.glob("*-[0-9]*"))


def expected(name):
    return json.loads((SAMPLES / name / "expected.json").read_text())


def assert_answers(kprof, name, source):
    assert len(expected(name)) >= 2
    for question, stacks in expected(name).items():
        assert stacks and ask(kprof, question, source) == stacks, question


def copy(name, tmp_path):
    return shutil.copytree(SAMPLES / name, tmp_path / name)


def load_tables(server, name, database):
    for statement in (SAMPLES / name / "tables.sql").read_text().splitlines():
        server.sql(re.sub(r"(?<= )kprof\b(?=\.|$)", database, statement))
    return server.url(database)


@pytest.mark.parametrize("name", FOLDERS)
def test_each_sample_gives_the_answers_that_its_release_gave(kprof, server, tmp_path, name):
    is_database = name.startswith("clickhouse")
    source = load_tables(server, name, name.replace("-", "")) if is_database \
        else copy(name, tmp_path)
    assert_answers(kprof, name, source)


def test_the_answers_are_those_of_the_workload():
    """It sleeps for a second in nap(), and spends its CPU time in count(), inlined in work()."""
    work = (re.compile(r"^work \("), re.compile(r"^count \(freestanding.c:\d+\)_\[i\]$"))
    for name in "recording-1", "store-1", "clickhouse-1":
        cpu, wall = (Folded("\n".join(stacks)) for stacks in expected(name).values())
        assert cpu.share(*work) > 0.8
        assert wall.count("state=blocked", re.compile(r"^nap \(")) == pytest.approx(1e6, rel=0.1)
    unnamed, named = (Folded("\n".join(stacks)) for stacks in expected("cache-1").values())
    assert not unnamed.count(*work) and named.share(*work) > 0.8


@pytest.mark.parametrize("file", ["cpu.pb.zst", "wall.pb.zst"])
def test_a_recording_keeps_its_values_when_it_is_written_again(kprof, tmp_path, file):
    kprof("report", SAMPLES / "recording-1" / file, "-o", "again.pb.zst")
    old, new = (Store.read(path) for path in (SAMPLES / "recording-1" / file,
                                              tmp_path / "again.pb.zst"))
    assert (new.start_ns, new.duration_ns, new.sample_types) == \
        (old.start_ns, old.duration_ns, old.sample_types)
    assert old.samples and sorted(new.samples, key=repr) == sorted(old.samples, key=repr)


def test_an_agent_goes_on_with_a_store_of_0_1_and_pushes_the_same_rows(kprof, server, spawn,
                                                                       tmp_path):
    store, url = Store(copy("store-1", tmp_path)), load_tables(server, "clickhouse-1", "resent")
    files = store.files
    agent = Agent(kprof, store, "-p", spawn("sleep", 600).pid, "--max-age", "36500d",
                  "--interval", "1h", "--push", url)
    agent.wait_until_pushed()
    agent.stop()
    assert store.files[:-1] == files
    assert_answers(kprof, "store-1", store)
    assert_answers(kprof, "clickhouse-1", url)


def test_tables_of_0_1_give_the_same_answers_once_they_are_migrated(kprof, server):
    url = load_tables(server, "clickhouse-1", "migrated")
    assert roll_up(kprof, url, "migrated", [server]) > 0
    assert_answers(kprof, "clickhouse-1", url)


def test_a_plain_url_removes_nothing_from_a_database_of_0_1(kprof, server, store, push):
    url = load_tables(server, "clickhouse-1", "unstated")

    def push_old(url):
        store.add([({"process": "ancient"}, ["main"], 1)], 1577836800)  # in 2020
        log = push(store, url, expires=True)
        return log, kprof("report", url, "--label", "process=ancient").folded.total

    log, total = push_old(url)
    assert total == 1 and "has no retention" in log
    log, total = push_old(f"{url}?retention=30d")
    assert total == 0 and "has no retention" not in log


def test_every_version_that_kprof_writes_or_wrote_has_a_sample(kprof, server, store, push,
                                                               tmp_path):
    store.add([({"process": "shop"}, ["main"], 1)])
    push(store, server.url("current"))
    fresh = Store(tmp_path / "fresh")
    push(fresh, server.url("current"))
    roll_up(kprof, server.url("current"), "current", [server])
    kprof("cache", "add", "--cache-dir", "cache", build_workload("hot.c"))
    recording = decode(run("zstd", "-dc", fresh.files[0], text=False).stdout)
    (layout,) = (tmp_path / "cache").glob("builds-v*")
    versions = {
        "recording": decode(recording[1000][0])[1][0],
        "store": int((fresh.path / "kprof-store").read_text().split()[-1]),
        "cache": int(layout.name.removeprefix("builds-v")),
        "clickhouse": server.number("SELECT max(substring(name, 8)) FROM system.tables WHERE "
                                    "database = 'current' AND match(name, '^schema_[0-9]')"),
    }
    assert FOLDERS == sorted(f"{kind}-{number}" for kind, newest in versions.items()
                             for number in range(1, newest + 1))
