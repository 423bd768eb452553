"""Pushing to Pyroscope, as a strict stand-in sees it; also TLS, secrets and retries."""

import base64
import itertools
import socket
import time
from collections import Counter
from pathlib import Path

import pytest
from harness import build_workload, run
from harness.fleet import Agent, Pyroscope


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
    stored = Counter()
    for recording in map(store.read, store.files):
        for labels, stack, values in recording.samples:
            stored["process_cpu", "web-1", labels["service_name"], *stack] += values[0]
    assert any("hot" in stack for stack in stored)
    assert server.counts("__name__", "host", "service_name") == stored and not server.refusals


def test_large_profiles_are_split_and_no_part_is_sent_twice(kprof, store, idle):
    many = [({"service_name": "many"}, [f"a{n // 200}", f"b{n % 200}"], 1) for n in range(17000)]
    wordy = [({"service_name": "wordy"}, [f"f{n}" + "x" * 3000], 2) for n in range(900)]
    deep = [f"f{n}" for n in range(1500)]
    store.add([*many, *wordy, ({"service_name": "deep"}, deep, 3)])
    with Pyroscope() as server:
        statuses = iter([None, 429, None, 408, 500])
        server.intercept = lambda headers: next(statuses, 503)
        agent = Agent(kprof, store, *idle, "--push", server.url)
        agent.wait_until("push_failures_total", lambda failures: failures >= 3)
        agent.stop()
        assert len(server.taken) == 2
        server.intercept = lambda headers: None
        Agent(kprof, store, *idle, "--push", server.url).wait_until_pushed()
    assert not server.refusals
    assert server.counts("service_name") == {
        **{(labels["service_name"], *stack): count for labels, stack, count in many + wordy},
        ("deep", "[truncated]", *deep[-999:]): 3}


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
    assert server.counts("__name__") == {("off_cpu", "waiting"): 1}
    assert server.refusals == ["not in the ingestion window"]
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


def test_tls_is_verified_and_secrets_reach_only_the_server(kprof, store, idle, tmp_path):
    certificate = (tmp_path / "cert.pem", tmp_path / "key.pem")
    run("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes",
        "-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1", "-out", certificate[0],
        "-keyout", certificate[1])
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
