"""What `kprof agent --listen` serves, to whom, and within what bounds."""

import base64
import contextlib
import gzip
import select
import socket
import time

import pytest
from harness import Kprof, Processes, build_workload, free_port, go_pprof, run, wait_for
from harness.fleet import Agent, Store
from harness.fleet.protobuf import Pprof
from harness.fleet.footprint import descriptors


@pytest.fixture(scope="module")
def agent(tmp_path_factory):
    """It has an idle target, two recordings of the past, and a server that is never there."""
    kprof = Kprof(tmp_path_factory.mktemp("agent"))
    store = Store(kprof.folder / "store")
    store.add([({"service_name": "shop"}, ["main", "an_hour_ago"], 5)], time.time() - 3600)
    store.add([({"service_name": "shop"}, ["main", "take_order"], 5),
               ({"service_name": "bank"}, ["main", "move_money"], 5)])
    with Processes() as processes, contextlib.closing(kprof):
        started = Agent(kprof, store, "-p", processes.start("sleep", 600).pid, "--interval", "1h",
                        "--push", f'pyroscope://127.0.0.1:{free_port()}?tenant=a"b%5C')
        yield started
        started.stop()


def test_promtool_accepts_the_metrics(agent):
    agent.wait_until("push_failures_total", lambda failures: failures > 0)
    run("promtool", "check", "metrics", input=agent.request("/metrics")[1].decode())
    assert agent.metric("push_lag_seconds") > 3600
    assert agent.metric("push_backlog_recordings") >= 2
    assert agent.metric("lost_samples_total", 'cause="ring_full"') == 0
    assert agent.metric("cpu_seconds_total") > 0
    assert agent.metric("resident_memory_bytes") > 1e6
    assert agent.request("/healthz") == (200, b"ok\n")


def test_the_page_shows_the_chosen_time_and_labels(agent):
    def shown(query):
        status, page = agent.request(f"/api/profile?format=html&{query}")
        assert status == 200
        return {name for name in ("an_hour_ago", "take_order", "move_money")
                if name.encode() in page}

    assert shown("") == {"take_order", "move_money"}
    assert shown("since=2h&label=service_name%3Dshop&label=") == {"an_hour_ago", "take_order"}
    assert shown("since=2h&until=30m&group_by=service_name") == {"an_hour_ago"}


def test_the_page_groups_by_a_label(agent):
    assert b"service_name=bank" not in agent.api("profile", format="html")
    assert b"service_name=bank" in agent.api("profile", format="html", group_by="service_name")


def test_wrong_requests_get_the_right_status(agent):
    for target, status in {"/nothing": 404, "/?label=a%00b": 400,
                           "/api/series?label=nothing": 400,
                           "/debug/pprof/profile?seconds=301": 400}.items():
        assert agent.request(target)[0] == status, target
    assert agent.request("/metrics", method="POST")[0] == 405
    assert agent.request("/metrics", {"Host": "elsewhere.example"})[0] == 403
    with contextlib.suppress(ConnectionError):
        assert agent.request("/healthz", {"Padding": "x" * 20000})[0] == 431
    assert agent.request("/healthz")[0] == 200  # so it was not a crash that cut the connection


def test_slow_clients_are_limited_in_number_and_time(agent):
    before = descriptors(agent.pid)
    with contextlib.ExitStack() as stack:
        clients = [stack.enter_context(socket.create_connection(("127.0.0.1", agent.port)))
                   for _ in range(40)]

        def count_after_trickle():
            for client in clients:
                with contextlib.suppress(ConnectionError):
                    client.send(b"G")
            time.sleep(0.2)
            return len(select.select(clients, [], [], 0)[0])

        assert wait_for(lambda: (count := count_after_trickle()) >= 8 and count) < 40
        wait_for(lambda: count_after_trickle() == 40, "the slow clients to be cut off")
        # A connection takes up room until it is closed. The pusher's own come and go.
        wait_for(lambda: descriptors(agent.pid) < before + 8, "their connections to be closed")
    assert agent.request("/healthz")[0] == 200


def test_pulls_are_limited_in_number_and_end_with_their_client(agent):
    with contextlib.ExitStack() as stack:
        clients = [stack.enter_context(socket.create_connection(("127.0.0.1", agent.port)))
                   for _ in range(5)]
        for client in clients:
            client.sendall(b"GET /debug/pprof/profile?seconds=300 HTTP/1.0\r\n\r\n")
        (refused,) = select.select(clients, [], [], 60)[0]
        assert b" 429 " in refused.recv(100)
    wait_for(lambda: agent.request("/debug/pprof/profile?seconds=1")[0] == 200, "room for a pull")


def test_pprof_is_pulled_by_those_with_the_token(kprof, spawn, tmp_path):
    (tmp_path / "token").write_bytes(b"\xef\xbb\xbfsesame\r\n")
    target = spawn(build_workload("hot.c"), ready="ready")
    agent = Agent(kprof, tmp_path / "store", "-p", target.pid, "-F", 499, "--label", "env=prod",
                  "--listen-token-file", tmp_path / "token", token="sesame")
    for path in ("/", "/metrics", "/debug/pprof/profile?seconds=1"):
        for wrong in ("", "Bearer ", "Bearer sesam", "Bearer sesamesesame"):
            assert agent.request(path, {"Authorization": wrong})[0] == 401
    assert agent.request("/healthz", {})[0] == 200
    basic = "Basic " + base64.b64encode(b"anyone:sesame").decode()
    assert agent.request("/metrics", {"Authorization": basic})[0] == 200

    profile = Pprof(gzip.decompress(agent.request("/debug/pprof/profile?seconds=1")[1]))
    assert profile.sample_types == [("samples", "count"), ("cpu", "nanoseconds")]
    assert profile.duration_ns >= 0.99e9
    assert {labels["env"] for labels, _, _ in profile.samples} == {"prod"}
    top = run(go_pprof(), "-top", "-symbolize=none", "-seconds=1",
              f"http://me:sesame@127.0.0.1:{agent.port}/debug/pprof/profile",
              env={**kprof.env, "PPROF_TMPDIR": str(tmp_path)}).stdout
    assert top.split("cum%\n")[1].split("\n")[0].endswith(" hot")
    assert "sesame" not in agent.stop().stderr
