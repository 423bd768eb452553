"""Series, labels and spans: a store and ClickHouse each give what follows from their recordings."""

import os
import random
import shutil
import signal
import socket

import pytest
from harness.fleet.answers import SECOND, ask, chosen, labels_of, series_of
from harness.fleet.served import serve
from harness.fleet.store import PERIOD_NS

MIDNIGHT = 1772323200  # date -ud 2026-03-01 +%s
AWKWARD = "it's \\'); -- \"ü\" %s`"
RANGE = {"since": (MIDNIGHT - 40) * SECOND, "until": (MIDNIGHT + 45) * SECOND}


def fill(store):
    """Returns (start in nanoseconds, labels, count) for each sample that it wrote."""
    chance, written = random.Random(14), []
    for start in range(MIDNIGHT - 60, MIDNIGHT + 60, 10):
        for host, kind in ("web-1", "cpu"), ("web-2", "cpu"), ("web-3", "cpu"), ("web-3", "wall"):
            samples = [({"process": "app", "service_name": service,
                         **chance.choice([{}, {"version": "1"}, {"version": "2", AWKWARD: "x"}])},
                        ["main", leaf], chance.randrange(1, 50))
                       for service in chance.sample(["shop", "bank", "mail", "cron", AWKWARD], 3)
                       for leaf in "ab"]
            samples += [({"process": "app", "tie": tie}, ["main"], 2) for tie in "ba"]
            store.add(samples, start, kind, host)
            written += [(start * SECOND, {"host": host, "profile_type": kind, **labels}, count)
                        for labels, _, count in samples]
    return written


def test_every_source_gives_the_answers_that_follow_from_its_recordings(cluster, store, push,
                                                                        tmp_path):
    written = fill(store)
    whole = shutil.copytree(store.path, tmp_path / "whole")
    single = cluster[0].url("asked")
    sharded = f"clickhouse://{cluster[0].host}+{cluster[1].host}/spread?cluster=fleet"
    push(store, f"{single}?retention=off")
    # Rows that were sent twice and are not merged yet must count once.
    cluster[0].sql("SYSTEM STOP MERGES asked.samples")
    shutil.rmtree(store.path / "pushed")
    push(store, single)
    push(store, f"{sharded}&retention=off")
    assert all(server.number("SELECT count() FROM spread.samples_local") for server in cluster)

    for source in whole, single, sharded:
        for labels in [(), ("profile_type=wall",), ("version=1", "version=", "host=web-2"),
                       (f"service_name={AWKWARD}",), ("host=nowhere",)]:
            samples = chosen(written, labels, **RANGE)
            assert bool(samples) == (labels != ("host=nowhere",))
            for key, most, seconds in [(None, 1, 10), ("service_name", 2, 30), ("version", 9, 7),
                                       ("tie", 2, 100), (AWKWARD, 1, 10), ("profile_type", 1, 20)]:
                assert ask(source, "series", labels, key=key, max=most, step=seconds * SECOND,
                           **RANGE) == series_of(samples, key, most, seconds * SECOND, **RANGE)
            for key, most in (None, 0), (None, 2), (None, 99), ("tie", 1), (AWKWARD, 1), ("no", 1):
                assert ask(source, "labels", labels, key=key, max=most, **RANGE) == \
                    labels_of(samples, key, most)
        assert ask(source, "span", **RANGE)[0][:2] == \
            [str((MIDNIGHT + offset) * SECOND) for offset in (-40, 40)]
        assert ask(source, "span", until=SECOND) == [["0", "0", "0"]]

        total = sum(count for *_, count in chosen(written, ["profile_type=cpu"], **RANGE))
        assert ask(source, "stacks", max=3, **RANGE) == [["3", str(total)]]
        assert "too much" in ask(source, "stacks", max=2, status=1, **RANGE)
        for question in "stacks", "series", "labels":
            assert "too much" in ask(source, question, deadline=1, max=9, step=SECOND, status=1,
                                     **RANGE)


def test_thinned_samples_stay_few_observations_in_every_source(kprof, server, store, push):
    for version, parse in ("1", 48), ("2", 52):
        labels = {"version": version, "one_in": "256"}
        store.add([(labels, ["parse"], 256 * parse), (labels, ["draw"], 256 * (100 - parse))])
    push(store, server.url("thinned"))
    for source in store.path, server.url("thinned"):
        verdict = kprof("diff", source, "--before", "version=1", "--after", "version=2",
                        "--fail-above", 1).stderr
        assert "100 samples before, 100 after" in verdict


def test_bytes_stay_bytes_in_every_source(kprof, server, store, push):
    for kind, unit in ("cpu", "nanoseconds"), ("resident", "bytes"):
        store.add([({"process": "shop"}, ["grow"], 3)], MIDNIGHT, kind, unit=unit)
    whole = shutil.copytree(store.path, kprof.folder / "whole")
    push(store, server.url("sized", "?retention=off"))
    for source in whole, server.url("sized"):
        label = "profile_type=resident"
        assert kprof("report", source, "--label", label).folded.total == 3 * PERIOD_NS
        assert ask(source, "series", [label], max=1, step=100 * SECOND, **RANGE) == \
            [["resident", "bytes", "-"], ["", *["3", str(3 * PERIOD_NS)] * 2]]


@pytest.fixture
def every_source(kprof, server, store, push, request):
    """Servers of a store, a folder and ClickHouse: 20 s of two types, and then 10 s of a third."""
    for start in MIDNIGHT, MIDNIGHT + 10:
        for kind, unit in ("cpu", "nanoseconds"), ("resident", "bytes"):
            store.add([({}, ["grow"], 3)], start, kind, unit=unit)
    store.add([({}, ["wait"], 3)], MIDNIGHT + 600, "wall")
    whole = shutil.copytree(store.path, kprof.folder / "whole")
    shutil.copytree(store.path, kprof.folder / "folder/here")
    url = server.url(request.node.name[:20], "?retention=off")
    push(store, url, only_backlog=True)
    return [serve(kprof, source) for source in (whole, "folder", url)]


def test_a_hosts_interval_counts_once_however_many_types_it_has(every_source):
    for server in every_source:
        (host,) = server.api("hosts", since=f"@{MIDNIGHT}", until=f"@{MIDNIGHT + 610}")["hosts"]
        assert (host["recordings"], host["recorded"], host["samples"]) == (3, 30, 15)


def test_a_query_ends_when_its_client_hangs_up(every_source):
    for server in every_source:
        server.running.process.send_signal(signal.SIGSTOP)
        os.waitpid(server.pid, os.WUNTRACED)  # until all its threads have stopped
        with socket.create_connection(("127.0.0.1", server.port)) as client:
            client.sendall(f"GET /api/profile?since=@{MIDNIGHT} HTTP/1.0\r\n\r\n".encode())
            client.shutdown(socket.SHUT_WR)
            server.running.process.send_signal(signal.SIGCONT)
            assert client.makefile().read().endswith("the client has hung up\n")


def test_labels_beyond_the_limit_are_left_out_and_told(server, store, push):
    store.add([({f"k{number:03}": "v" for number in range(start, start + 30)}, ["main"], 1)
               for start in range(0, 300, 30)])
    push(store, server.url("wide"))
    for source in store, server.url("wide"):
        assert [row[0] for row in ask(source, "labels", max=1)] == \
            ["host", *(f"k{number:03}" for number in range(255)), "..."]


@pytest.mark.parametrize("options, reason", [
    ({"since": 0}, "needs a start"), ({"step": 0}, "needs a start"), ({"max": 257}, "1 to 256"),
    ({"step": SECOND // 100}, "at most 4096 steps"),
])
def test_a_series_past_its_limits_is_refused(store, options, reason):
    store.add([])
    usual = {**RANGE, "step": SECOND, "max": 1}
    assert reason in ask(store, "series", status=1, **{**usual, **options})
