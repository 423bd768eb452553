"""Who gets profiles from an agent that listens on loopback."""

import contextlib
import http.client
import os
import pwd
import socket

import pytest
from harness.fleet import Agent

NOBODY, DAEMON = pwd.getpwnam("nobody"), pwd.getpwnam("daemon")
PROFILES = ("/", "/debug/pprof/profile?seconds=1",
            *(f"/api/{route}" for route in "range series labels hosts profile diff".split()))


@pytest.fixture
def start(kprof, spawn, store):
    store.add([({"process": "shop"}, ["main", "confidential"], 1)])
    store.path.chmod(0o750)
    return lambda *args, **options: Agent(kprof, store, "-p", spawn("sleep", 600).pid, *args,
                                          **options)


def socket_of(user, family):
    """A socket belongs to the user who made it."""
    os.seteuid(user.pw_uid if user else 0)
    try:
        return socket.socket(family)
    finally:
        os.seteuid(0)


def ask(agent, user, target="/api/profile", headers=None, address="127.0.0.1"):
    with contextlib.closing(http.client.HTTPConnection("localhost", timeout=60)) as connection:
        connection.sock = socket_of(user, socket.AF_INET6 if ":" in address else socket.AF_INET)
        connection.sock.connect((address, agent.port))
        connection.request("GET", target, headers=headers or {})
        response = connection.getresponse()
        body = response.read().decode(errors="replace")
    assert target != "/api/profile" or ("confidential" in body) == (response.status == 200)
    return response.status, body


@pytest.mark.parametrize("listen, address", [
    ("0", "127.0.0.1"), ("0", "::ffff:127.0.0.1"), ("[::1]:0", "::1"),
])
def test_other_users_get_only_metrics_and_health(start, listen, address):
    agent = start("--listen", listen)
    for target in PROFILES:
        status, body = ask(agent, NOBODY, target, address=address)
        assert status == 403 and f"user {NOBODY.pw_uid} " in body and "--listen-token-file" in body
    for user, target in (NOBODY, "/metrics"), (NOBODY, "/healthz"), (None, "/"):
        assert ask(agent, user, target, address=address)[0] == 200


def test_the_stores_owner_and_group_and_the_user_behind_sudo_get_in(start, store):
    agent = start(env={"SUDO_UID": str(DAEMON.pw_uid)})
    assert ask(agent, DAEMON)[0] == 200
    for owner, group, mode, status in [(0, 0, 0o750, 403), (NOBODY.pw_uid, 0, 0o700, 200),
                                       (0, NOBODY.pw_gid, 0o750, 200),
                                       (0, NOBODY.pw_gid, 0o700, 403)]:
        os.chown(store.path, owner, group)
        store.path.chmod(mode)
        assert ask(agent, NOBODY)[0] == status


def test_the_token_lets_in_other_users_and_proxies(start, tmp_path):
    (tmp_path / "token").write_text("sesame\n")
    agent = start("--listen-token-file", tmp_path / "token")
    for user, headers in (NOBODY, {}), (None, {"X-Forwarded-For": "192.0.2.1"}), \
            (None, {"Host": "elsewhere.example"}):
        status, body = ask(agent, user, headers=headers)
        assert status == 401 and "token" in body
        assert ask(agent, user, headers={**headers, "Authorization": "Bearer sesame"})[0] == 200
    assert ask(agent, None)[0] == ask(agent, NOBODY, "/metrics")[0] == 200


def test_an_operator_can_serve_every_user(start):
    assert ask(start("--listen-without-token"), NOBODY)[0] == 200
