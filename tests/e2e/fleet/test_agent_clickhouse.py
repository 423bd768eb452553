"""Pushing to real ClickHouse servers, and querying them. Each test has a database of its own."""

import random
import re
import shutil
import time
from itertools import groupby

from harness import ROOT, build_workload, wait_for
from harness.fleet import QUICK, Agent, SmallDisk, Store, rfc3339

DAY = 86400


def assert_same_totals(kprof, url, *stores):
    options = ("--lines", "--group-by", "host", "--group-by", "cgroup")
    stored = kprof("report", *stores, *options)
    assert stored.folded.count(re.compile(r"^hot \(hot.c:\d+\)")) > 50
    assert "damaged" not in stored.stderr
    pushed = kprof("report", url, *options)
    assert pushed.folded.stacks == stored.folded.stacks
    assert "samples" in stored.stderr and pushed.stderr == stored.stderr  # health and cost


def test_totals_match_after_kills_a_full_disk_and_an_outage(kprof, spawn, server, tmp_path):
    disk = SmallDisk(spawn, tmp_path / "disk", "4m")
    store, url = disk.store, server.url("troubled")
    args = ("-p", spawn(build_workload("hot.c")).pid, *QUICK, "--push", url)

    # A store that held a recording would evict it, and never fail.
    store.add([]).unlink()
    disk.fill()
    agent = Agent(kprof, store, *args)
    agent.wait_until("store_failed_recordings_total", lambda failed: failed > 0)
    disk.make_room()
    agent.kill()

    moments = random.Random(6)
    for _ in range(5):
        agent = Agent(kprof, store, *args)
        agent.wait_for_more("store_written_recordings_total")
        time.sleep(moments.uniform(0, 0.2)**2 * 5)
        finished = store.files
        agent.kill()
        assert store.files[:len(finished)] == finished

    agent = Agent(kprof, store, *args)
    agent.wait_for_more("push_recordings_total")
    server.kill()
    try:
        agent.wait_until("push_backlog_recordings", lambda backlog: backlog >= 3)
        agent.stop()
        agent = Agent(kprof, store, *args)
        agent.wait_until("push_failures_total", lambda failures: failures > 0)
    finally:
        server.start()
    agent.wait_until_pushed()
    assert "works again" in agent.stop().stderr
    assert_same_totals(kprof, url, store)
    annotated = kprof("annotate", "hot", url)
    assert "hot.c" in annotated.stdout
    assert annotated.stdout == kprof("annotate", "hot", store, "--no-code").stdout
    assert "keeps no addresses" in annotated.stderr


def test_several_agents_share_a_sharded_cluster(kprof, spawn, cluster, tmp_path):
    url = f"clickhouse://{cluster[0].host}+{cluster[1].host}/sharded?cluster=fleet"
    target = spawn(build_workload("hot.c"))
    # By cityHash64, these names do not all fall to one shard.
    stores = {host: Store(tmp_path / host) for host in ("web-1", "web-2", "web-3")}
    agents = [Agent(kprof, store, "-p", target.pid, *QUICK, "--label", f"host={host}",
                    "--push", url) for host, store in stores.items()]
    for agent in agents:
        agent.wait_for_more("samples_total", 30)
        agent.wait_for_more("push_recordings_total")
    for agent in agents:
        assert "until the next start" not in agent.stop().stderr
    for server in cluster:
        assert server.number("SELECT count() FROM sharded.samples_local") > 0
        assert_same_totals(kprof, server.url("sharded"), *stores.values())
    one_host = kprof("report", url, "--label", "host=web-2")
    assert one_host.folded.total and one_host.stdout == kprof("report", stores["web-2"]).stdout
    assert server.sql("SELECT count(), uniqExact(id) FROM sharded.stacks FINAL")[0] == \
        2 * server.sql("SELECT uniqExact(arrayJoin(stack_ids)) FROM sharded.samples")[0]

    manual = (ROOT / "docs/clickhouse.md").read_text()
    statements = re.findall(r"```sql\n(SELECT.*?)```", manual, re.S)
    assert statements
    for statement in statements:
        assert server.sql(statement.replace("kprof.", "sharded.").replace("checkout", "hot"))


def test_a_store_sent_twice_counts_once_and_queries_agree_with_it(kprof, server, store, push):
    awkward = "it's \\'); -- \"ü\" %s\t`"
    now = int(time.time())
    written = [store.add([({"process": "shop", "service_name": "shop", "version": str(age // 3)},
                           ["main", "slow" if age < 3 else "quick"], 1000 + age),
                          ({"process": awkward, "note": awkward}, ["main", awkward], 1)],
                         now - 20 - 10 * age + 0.5) for age in range(6)]
    written.append(store.add([({"process": "shop", "state": "blocked"}, ["main", "wait"], 3)],
                             kind="wall"))
    url = server.url("twice")
    push(store, url)
    # A frame is sent once, and again whenever the next recording is of another hour.
    hours = [(file.parent.name, file.name[:2]) for file in written]
    sent = server.number("SELECT count() FROM twice.frames WHERE name = 'main'")
    assert 1 <= sent <= len(list(groupby(hours)))
    server.sql("SYSTEM STOP MERGES twice.samples")
    shutil.rmtree(store.path / "pushed")
    push(store, url)
    assert server.number("SELECT count() FROM twice.samples") == 2 * 13

    for total, *options in [
        (6021,), (6, "--label", f"note={awkward}"), (6, "--label", f"process={awkward}"),
        (3018, "--label", "version=1", "--label", "version=", "--group-by", "note"),
        (3003, "--label", "version=0", "--label", "service_name=shop", "--group-by", awkward),
        (2005, "--since", rfc3339(now - 39.5), "--until", rfc3339(now - 19.5)),
        (30000, "--label", "profile_type=wall", "--group-by", "state"),
        (30000, "--since", rfc3339(now)), (30000, "--label", "state=blocked"),
        (6021, "--group-by", "profile_type"), (0, "--label", "host=nowhere"),
    ]:
        ours, theirs = (kprof("report", source, *options).folded for source in (store, url))
        assert ours.total == total and theirs.stacks == ours.stacks, options
    assert kprof("diff", url, "--before", "version=1", "--after", "version=0").stdout == \
        "shop;main;quick 3003 0\nshop;main;slow 0 3003\n"


def test_a_cluster_that_gains_or_loses_a_server_is_sent_nothing_again(cluster, store, push):
    first, second = (server.host for server in cluster)
    store.add([({"process": "shop"}, ["main"], 1)])
    for hosts in (f"{first}+{second}", second, f"{second}+{first}"):
        push(store, f"clickhouse://{hosts}/grown?cluster=fleet")
        assert cluster[0].number("SELECT count() FROM grown.samples") == 1
        for server in cluster:
            server.sql("SYSTEM STOP MERGES grown.samples_local")


def test_old_days_are_removed_with_the_stacks_that_only_they_use(kprof, cluster, store, push):
    for days, leaf in ((5, "expired"), (2, "kept")):
        store.add([({"process": "shop"}, ["main", leaf], 1), ({"process": "shop"}, ["main"], 1)],
                  time.time() - days * DAY)
    hosts = "+".join(server.host for server in cluster)

    def has_expired(database):
        return cluster[0].sql(f"SELECT DISTINCT name FROM {database}.frames ORDER BY name") == \
            [["kept"], ["main"]] and \
            cluster[0].number(f"SELECT uniqExact(id) FROM {database}.stacks") == 2

    for database, url in (("aged", cluster[0].url("aged", "?retention=3d")),
                          ("spread", f"clickhouse://{hosts}/spread?cluster=fleet&retention=3d")):
        push(store, url, until=lambda: has_expired(database))
        assert kprof("report", url).folded.stacks == \
            {("shop", "main", "kept"): 1, ("shop", "main"): 1}


def test_passwords_and_errors(kprof, spawn, cluster, store, push, tmp_path):
    server = cluster[0]  # chdb has no passwords
    store.add([({"process": "shop"}, ["main"], 4)])
    (tmp_path / "password").write_text("writer's secret\n")
    push(store, f"clickhouse://writer@{server.host}/guarded?password_file={tmp_path}/password")

    def report(database, password="reader's secret", **options):
        return kprof("report", f"clickhouse://reader@{server.host}/{database}",
                     env={"KPROF_CLICKHOUSE_PASSWORD": password}, **options)

    assert report("guarded").folded.total == 4
    refusal = report("guarded", "hunter2", status=1).stderr
    assert "Wrong password" in refusal and "hunter2" not in refusal
    assert "no tables of kprof's" in report("missing", status=1).stderr
    refusal = kprof("report", f"clickhouse://me:hunter2@{server.host}", status=1).stderr
    assert "password_file" in refusal and "hunter2" not in refusal
    agent = Agent(kprof, store, "-p", spawn("sleep", 600).pid, "--push",
                  server.url("guarded", "?cluster=fleet&tenant=new"))
    wait_for(lambda: "was made without cluster=" in agent.stderr)
    agent.kill()  # it would make the tables again
    server.sql("TRUNCATE TABLE guarded.stacks")
    damaged = report("guarded")
    assert damaged.folded.stacks == {("shop", "[unknown]"): 4} and "lacks" in damaged.stderr
    server.sql("DROP TABLE guarded.schema_version")
    server.sql("CREATE VIEW guarded.schema_version AS SELECT 2 AS version, '' AS cluster")
    assert "this kprof does not know" in report("guarded", status=1).stderr


def add_days(store, *ages):
    for days in ages:
        store.add([({"process": "shop"}, [f"day_{days}"], 1)], time.time() - days * DAY)
    return store


def days_in(kprof, url):
    return sorted(int(leaf[len("day_"):]) for _, leaf in kprof("report", url).folded.stacks)


def test_retention_belongs_to_the_database(kprof, server, push, tmp_path):
    first, second = (add_days(Store(tmp_path / name), *ages)
                     for name, ages in (("first", (90, 60, 40)), ("second", (95, 20))))
    url = server.url("owned")
    push(first, f"{url}?retention=off")
    push(second, url, expires=True)
    assert days_in(kprof, url) == [20, 40, 60, 90, 95]
    assert "from off to 70d" in push(add_days(first, 1), f"{url}?retention=70days", expires=True)
    assert days_in(kprof, url) == [1, 20, 40, 60]
    push(add_days(second, 80), url, expires=True)
    assert days_in(kprof, url) == [1, 20, 40, 60]

    push(add_days(Store(tmp_path / "third"), 32, 28), server.url("plain"), expires=True)
    assert days_in(kprof, server.url("plain")) == [28]


def test_a_server_that_joins_a_cluster_takes_its_retention(cluster, store, push):
    hosts = "+".join(server.host for server in cluster)
    url = f"clickhouse://{hosts}/joined?cluster=fleet"
    push(add_days(store, 70), f"{url}&retention=50d")
    cluster[1].sql("DROP DATABASE joined")
    push(add_days(store, 60, 40), url, expires=True)
    for days, rows in (60, 0), (40, 1):
        assert cluster[0].number("SELECT count() FROM joined.samples WHERE abs(toInt64(time) - "
                                 f"{int(time.time()) - days * DAY}) < 3600") == rows
    assert cluster[1].number("SELECT max(seconds) FROM joined.retention") == 50 * DAY


def test_a_store_that_was_begun_after_a_gap_proves_no_time(kprof, server, push, tmp_path):
    """That is what a database sees when its own clock and a new agent's are both 40 days ahead."""
    url = server.url("jumped")
    # Made first, since the other agent's own interval would otherwise close the gap.
    after = add_days(Store(tmp_path / "after"), 0)
    push(add_days(Store(tmp_path / "before"), 45, 40), f"{url}?retention=off")
    push(after, f"{url}?retention=30d", expires=True)
    assert days_in(kprof, url) == [0, 40, 45]


def test_a_refused_removal_holds_up_no_other(kprof, spawn, server, store, push):
    url = server.url("stuck")
    push(add_days(store, 9, 8), f"{url}?retention=off", only_backlog=True)
    server.sql("RENAME TABLE stuck.samples TO stuck.aside")
    server.sql("CREATE TABLE stuck.samples ENGINE = Memory AS SELECT * FROM stuck.aside")
    agent = Agent(kprof, add_days(store, 1), "-p", spawn("sleep", 600).pid, "--max-age", "36500d",
                  "--interval", "1h", "--push", f"{url}?retention=5d")
    wait_for(lambda: "cannot remove old data" in agent.stderr)
    assert server.number("SELECT count() FROM stuck.intervals") == 1
    wait_for(lambda: server.sql("SELECT name FROM stuck.frames") == [["day_1"]])


def test_resident_growth_keeps_its_type_and_its_bytes(kprof, spawn, server, cgroup, store):
    url = server.url("grown")
    agent = Agent(kprof, store, "--cgroup", cgroup, "--resident", *QUICK, "--push", url)
    assert spawn(*cgroup.command(build_workload("touch_pages.c"), 8192)).wait() == 0
    agent.wait_for_more("store_written_recordings_total")
    agent.wait_until_pushed()
    agent.stop()
    stored, pushed = (kprof("report", source, "--sample-type", "resident", "-n", 1).stdout
                      for source in (store, url))
    assert re.match(r"Total: \d+ bytes \(3\d\.\d+ MiB of resident\)", stored)
    assert pushed == stored
