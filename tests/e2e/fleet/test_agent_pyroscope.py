"""Pushing to Pyroscope, as its query service shows it; also TLS, secrets and retries."""

import base64
import itertools
import socket
import time
from collections import Counter
from pathlib import Path

import pytest
from harness import build_workload, wait_for
from harness.fleet import QUICK, Agent, Pyroscope


@pytest.fixture
def idle(spawn):
    return ("-p", spawn("sleep", 600).pid)


def test_a_silent_server_holds_up_neither_sampling_nor_another_target(kprof, spawn, store):
    with Pyroscope() as server, socket.create_server(("127.0.0.1", 0)) as silent:
        agent = Agent(kprof, store, "-p", spawn(build_workload("hot.c")).pid, "-F", 499,
                      "--interval", "200ms", "--label", "host=web-1", "--push", server.url,
                      "--push", f"clickhouse://127.0.0.1:{silent.getsockname()[1]}")
        agent.wait_for_more("push_recordings_total", 4, server.host)
        assert agent.metric("push_recordings_total", "clickhouse") == 0
        assert agent.metric("push_failures_total") == 0
        assert agent.metric("lost_samples_total") == 0
        assert "until the next start" in agent.stop().stderr
        arrived = server.counts("__name__", "host", "service_name")
    stored = Counter()
    for recording in map(store.read, store.files):
        for labels, stack, values in recording.samples:
            stored["process_cpu", "web-1", labels["service_name"], *stack] += values[0]
    assert any("hot" in stack for stack in stored)
    assert arrived == stored and not server.refusals


def test_200_services_take_less_than_an_interval_of_flushes(kprof, store, idle):
    samples = [({"service_name": f"service-{n}"}, ["main", f"f{n}"], n + 1) for n in range(200)]
    store.add(samples)
    flushes = set()
    with Pyroscope(flush_seconds=0.5) as server:
        server.rewrite = lambda status: flushes.add(time.monotonic() // 0.5)
        Agent(kprof, store, *idle, "--push", server.url).wait_until_pushed()
        assert server.counts("service_name") == \
            {(labels["service_name"], *stack): count for labels, stack, count in samples}
    assert len(flushes) < 10 / 0.5


def test_a_backlog_that_is_too_old_costs_one_request(kprof, store, idle):
    def add(name, age):
        store.add([({"service_name": f"s{n}"}, [name], 1) for n in range(30)], time.time() - age)

    for hours in range(20, 1, -1):
        add("old", hours * 3600)
    add("recent", 3000)
    with Pyroscope() as server:
        agent = Agent(kprof, store, *idle, "--push", server.url)
        agent.wait_until_pushed()
        assert server.counts() == {("recent",): 30} and len(server.refusals) == 1
    assert agent.metric("push_dropped_recordings_total", "refused") == 19


def test_a_server_whose_clock_was_ahead_is_sent_what_is_recorded_later(kprof, spawn, store):
    store.add([({"service_name": "shop"}, ["main"], 1)], time.time() - 5)
    answers = iter([(400, b"the ingestion window starts at 2200-01-01 00:00:00 +0000 UTC")])
    with Pyroscope() as server:
        server.intercept = lambda headers: next(answers, None)
        Agent(kprof, store, "-p", spawn(build_workload("hot.c")).pid, *QUICK, "--push", server.url)
        wait_for(lambda: server.taken, "a push")


def test_the_limit_of_series_holds_up_no_other_service(kprof, store, idle):
    store.add([({"service_name": name}, [name], 3) for name in ("new", "known")])
    answers = iter([(429, b'{"message":"Maximum active series limit exceeded (5000/5000)"}')])
    with Pyroscope() as server:
        server.intercept = lambda headers: next(answers, None)
        agent = Agent(kprof, store, *idle, "--push", server.url)
        agent.wait_until_pushed()
        assert server.counts() == {("known",): 3}
    assert agent.metric("push_refused_samples_total") == 3 and "Maximum active" in agent.stderr
    assert agent.metric("push_failures_total") == 0


def test_what_cannot_arrive_is_counted_and_the_rest_goes_on(kprof, store, idle):
    def add(name, **options):
        return store.add([({"service_name": "shop"}, [name], 1)], **options)

    add("too_old", start=time.time() - 7200)
    add("damaged").write_bytes(b"\x28\xb5\x2f\xfd")
    removed = add("removed")
    add("waiting", kind="off_cpu")
    removed.unlink()
    with Pyroscope() as server:
        agent = Agent(kprof, store, *idle, "--push", server.url)
        agent.wait_until_pushed()
        assert server.counts("__profile_type__", unit="nanoseconds") == \
            {("off_cpu:off_cpu:nanoseconds:off_cpu:nanoseconds", "waiting"): 10_000_000}
    assert len(server.refusals) == 1 and "outside of ingestion window" in server.refusals[0]
    for cause in ("refused", "damaged", "expired"):
        assert agent.metric("push_dropped_recordings_total", cause) == 1


def test_retries_back_off(kprof, store, idle):
    store.add([({"service_name": "shop"}, ["main"], 1)])
    times = []
    with Pyroscope() as server:
        server.intercept = lambda headers: times.append(time.monotonic()) or len(times) < 5 and 503
        Agent(kprof, store, *idle, "--interval", "100ms", "--push", server.url).wait_until_pushed()
    waits = [after - before for before, after in itertools.pairwise(times)]
    assert len(waits) == 4 and all(wait >= 0.125 * 2**n for n, wait in enumerate(waits))


def test_tls_is_verified_and_secrets_reach_only_the_server(kprof, store, idle, certificate,
                                                           tmp_path):
    token = tmp_path / "token"
    token.write_text("stale-token\n")
    store.add([({"service_name": "shop"}, ["main"], 1)])
    trusting = f"?ca_file={certificate[0]}"
    with Pyroscope(certificate) as bearer, Pyroscope(certificate, "/behind/proxy") as basic, \
            Pyroscope(certificate) as refused:
        bearer.intercept = lambda headers: "stale" in headers["Authorization"] and 401
        agent = Agent(
            kprof, store, *idle, "-v", "--push", refused.url,
            "--push", refused.url.replace("127.0.0.1", "localhost") + trusting,
            "--push", f"{bearer.url}{trusting}&token_file={token}&tenant=team%20a",
            "--push", basic.url.replace("//", "//1234@") + trusting,
            env={"KPROF_PYROSCOPE_PASSWORD": "pass:word"})
        for target in (bearer.host, refused.host, "localhost"):
            agent.wait_until("push_failures_total", lambda failures: failures > 0, target)
        token.with_name("next").write_text("fresh-token")
        token.with_name("next").rename(token)
        agent.wait_until_pushed(bearer.host)
        agent.wait_until_pushed(basic.host)
        shown = agent.request("/metrics")[1].decode() + \
            Path(f"/proc/{agent.pid}/cmdline").read_text() + agent.stop().stderr
    assert not refused.taken and "self-signed certificate" in shown and "subject name" in shown
    assert [(headers["Authorization"], headers["X-Scope-OrgID"])
            for headers in bearer.taken + basic.taken] == \
        [("Bearer fresh-token", "team a"),
         ("Basic " + base64.b64encode(b"1234:pass:word").decode(), None)]
    assert "answered 401" in shown
    for secret in ("stale-token", "fresh-token", "pass:word",
                   base64.b64encode(b"1234:pass:word").decode()):
        assert secret not in shown
