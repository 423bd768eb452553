"""ClickHouse servers, shared by the tests of a file. Each test has a database of its own.

With KPROF_CLICKHOUSE=chdb, `server` is today's engine, and only tests that it can serve are run.
"""

import os
import re

import pytest
from harness import Processes, run, wait_for
from harness.fleet import Agent, start_cluster
from harness.fleet.todays_engine import TodaysEngine

USES_CHDB = os.environ.get("KPROF_CLICKHOUSE") == "chdb"


def pytest_collection_modifyitems(items):
    if USES_CHDB:
        items[:] = [item for item in items if "chdb" in item.path.name
                    or ("servers" in item.fixturenames and "cluster" not in item.fixturenames)]


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with Processes() as processes:
        yield start_cluster(processes.start, tmp_path_factory.mktemp("servers"), shards=2)


@pytest.fixture(scope="module")
def todays_engine(tmp_path_factory):
    with Processes() as processes:
        engine = TodaysEngine(processes.start, tmp_path_factory.mktemp("chdb"))
        engine.grant(["GRANT ALL ON *.*"])
        engine.start()
        yield engine


@pytest.fixture
def servers(request):
    """The shards of the cluster `fleet`. Today's engine has only one."""
    return [request.getfixturevalue("todays_engine")] if USES_CHDB \
        else request.getfixturevalue("cluster")


@pytest.fixture
def server(servers):
    return servers[0]


@pytest.fixture
def certificate(tmp_path):
    """A self-signed one for 127.0.0.1, and its key."""
    files = (tmp_path / "cert.pem", tmp_path / "key.pem")
    run("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes",
        "-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1", "-out", files[0],
        "-keyout", files[1])
    return files


@pytest.fixture
def push(kprof, spawn):
    """Runs an agent that has nothing to sample until its backlog is sent, and returns its log.

    With `expires` it also waits until the agent has applied the database's retention. With
    `only_backlog` it is killed before it has a recording of its own.
    """
    def run_agent(store, url, until=lambda: True, expires=False, only_backlog=False, **options):
        agent = Agent(kprof, store, "-p", spawn("sleep", 600).pid, "--max-age", "36500d",
                      "--push", url, *["-v"] * expires, *["--interval=1h"] * only_backlog,
                      **options)
        agent.wait_until_pushed()
        wait_for(lambda: not expires or "beyond its retention" in agent.stderr, "the expiry")
        wait_for(until)
        log = (agent.kill if only_backlog else agent.stop)().stderr
        assert not re.search("cannot (push|remove)" if expires else "cannot", log)
        return log
    return run_agent
