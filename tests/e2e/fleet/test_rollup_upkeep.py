"""The migration to schema 2, and who keeps the rollups up to date, when and on which servers."""

import itertools
import os
import shutil
import time

import harness.kprof
from harness import KPROF, build_workload, wait_for
from harness.fleet import QUICK, Agent, Store
from harness.fleet.clickhouse import backdate_migration, roll_up

DAY = 86400


def add_days(store, *ages, hosts=("here",)):
    now = time.time()
    for days, host in itertools.product(ages, hosts):
        store.add([({"process": "shop"}, [f"day_{days}"], 1)], now - days * DAY, host=host)
    return store


def leaves(kprof, url):
    return {leaf: count for (_, leaf), count in kprof("report", url).folded.stacks.items()}


def rolled_days(server, database):
    return server.number(f"SELECT uniqExact(day) FROM {database}.rolled WHERE span = {DAY}")


def test_an_agent_migrates_and_rolls_up_while_another_writes(kprof, spawn, server, tmp_path,
                                                             monkeypatch):
    """KPROF_RELEASE may name an earlier release's program, for the other agent."""
    url, target = server.url("live"), spawn(build_workload("hot.c"))
    other, own = add_days(Store(tmp_path / "other"), 3), add_days(Store(tmp_path / "own"), 3, 2)
    with monkeypatch.context() as patch:
        patch.setattr(harness.kprof, "KPROF", os.environ.get("KPROF_RELEASE", KPROF))
        writer = Agent(kprof, other, "-p", target.pid, *QUICK, "--push", url)
    writer.wait_for_more("push_recordings_total")
    agent = Agent(kprof, own, "-p", spawn("sleep", 600).pid, "--push", url)
    agent.wait_until_pushed()
    backdate_migration(server, "live")
    wait_for(lambda: rolled_days(server, "live") == 2, "the rollups")
    assert "rollups for now" not in agent.stop().stderr

    server.kill()
    try:
        writer.wait_until("push_backlog_recordings", lambda backlog: backlog >= 2)
    finally:
        server.start()
    writer.wait_until_pushed()
    assert "until the next start" not in writer.stop().stderr
    stored = kprof("report", other, own).folded
    assert stored.count("hot") and stored.count("day_3") == 2 * stored.count("day_2") > 0
    assert kprof("report", url).folded.stacks == stored.stacks


def test_an_agent_leaves_the_work_to_the_holder_of_the_lease(kprof, spawn, server, store, push):
    url = server.url("leased")
    push(add_days(store, 2), url, only_backlog=True)
    server.sql("CREATE TABLE IF NOT EXISTS leased.leases (holder UInt64, time DateTime) "
               "ENGINE = ReplacingMergeTree() ORDER BY holder")
    server.sql("DROP TABLE IF EXISTS leased.schema_2")
    for age, holder in (10, "another"), (400, "this"):
        server.sql("TRUNCATE TABLE leased.leases")
        server.sql(f"INSERT INTO leased.leases SELECT 2, now() - {age}")
        agent = Agent(kprof, store, "-p", spawn("sleep", 600).pid, "-v", "--push", url)
        wait_for(lambda: "another agent rolls up" in agent.stderr or "schema 2" in agent.stderr)
        agent.kill()
        assert server.number("EXISTS TABLE leased.schema_2") == (holder == "this")


def test_rollups_go_with_their_days_and_can_be_made_again(kprof, server, store, push):
    url = server.url("kept")
    push(add_days(store, 9, 7, 5, 3), f"{url}?retention=off", only_backlog=True)
    roll_up(kprof, url, "kept", [server])

    def drop(days):
        day = time.strftime("%Y%m%d", time.gmtime(time.time() - days * DAY))
        for table in "samples", "intervals":
            server.drop_partition(f"kept.{table}", day)

    drop(9)  # as an agent of 0.1 does
    drop(3)  # as an operator might
    roll_up(kprof, url, "kept", [server])
    assert list(leaves(kprof, url)) == ["day_3", "day_5", "day_7"]
    server.sql("DROP TABLE kept.schema_2")
    roll_up(kprof, url, "kept", [server])
    assert leaves(kprof, url) == {"day_5": 1, "day_7": 1}

    push(add_days(store, 1), f"{url}?retention=6d", expires=True, only_backlog=True)
    assert leaves(kprof, url) == {"day_1": 1, "day_5": 1}
    for table in "arrivals", "rolled", "rollup_stacks", "rollup_totals", "rollup_intervals":
        assert server.sql(f"SELECT day FROM kept.{table} WHERE day < toDate(now() - {6 * DAY} - "
                          f"{DAY // 2}, 'UTC')") == []


def test_a_cluster_is_read_raw_until_all_its_shards_are_migrated(kprof, cluster, store, push):
    hosts = "+".join(server.host for server in cluster)
    add_days(store, 2, hosts=["web-1", "web-2", "web-3"])
    push(store, f"clickhouse://{hosts}/halves?cluster=fleet", only_backlog=True)
    assert all(server.number("SELECT count() FROM halves.samples_local") for server in cluster)
    for table in "schema_2", "rolled_local":
        cluster[1].sql(f"DROP TABLE IF EXISTS halves.{table}")
    assert roll_up(kprof, cluster[0].url("halves"), "halves", cluster[:1]) == 4
    assert leaves(kprof, cluster[0].url("halves")) == {"day_2": 3}


def test_a_host_that_moves_to_another_shard_counts_once(kprof, cluster, store, push):
    """A new shard moves hosts. Here their rows move, and the agent has lost its bookmark."""
    url = f"clickhouse://{cluster[0].host}+{cluster[1].host}/moved?cluster=fleet"
    push(add_days(store, 4, 3), url, only_backlog=True)
    old, new = sorted(cluster, reverse=True,
                      key=lambda server: server.number("SELECT count() FROM moved.samples_local"))
    for table in "samples", "intervals":
        new.sql(f"INSERT INTO moved.{table}_local SELECT * FROM moved.{table}")
        old.sql(f"TRUNCATE TABLE moved.{table}_local")
    shutil.rmtree(store.path / "pushed")
    push(add_days(store, 2), url, only_backlog=True)
    assert leaves(kprof, url) == {"day_2": 1, "day_3": 1, "day_4": 1}
    assert old.number("SELECT count() FROM moved.intervals") == 3


def test_a_cluster_with_replicas_gets_no_rollups(kprof, cluster, store, push):
    url = f"clickhouse://{cluster[0].host}+{cluster[1].host}/mirrored?cluster=mirrored"
    push(add_days(store, 2), url, only_backlog=True)
    assert "has replicas, so it gets no rollups" in kprof("rollup", url, status=1).stderr
    for server in cluster:
        assert not server.number("EXISTS TABLE mirrored.schema_2")
        assert leaves(kprof, server.url("mirrored")) == {"day_2": 1}


def test_only_clickhouse_is_rolled_up(kprof, store):
    assert "only a clickhouse:// URL" in kprof("rollup", store, status=2).stderr
