"""Queries over an hour of a simulated fleet in ClickHouse. FLEET_HOSTS=1000 sets its size."""

import os
import time

from harness import KPROF, wait_for
from harness.fleet import start_cluster

INTERVALS = 360
PUSHED_HOSTS = 10  # between them they run every service


def copy_hosts(server, copies):
    """The other hosts are copies, made in the server, since pushing them all takes too long."""
    for table in ("intervals", "samples"):
        changed = {"host": "concat(host, '-{0}')", "interval_id": "cityHash64(interval_id, {0})"}
        columns = ", ".join(changed.get(name, name)
                            for name, *_ in server.sql(f"DESCRIBE TABLE kprof.{table}"))
        server.sql(f"CREATE TABLE default.{table} ENGINE = Memory AS "
                   f"SELECT * FROM kprof.{table}")
        for copy in range(1, copies):
            server.sql(f"INSERT INTO kprof.{table} SELECT {columns.format(copy)} "
                       f"FROM default.{table}")


def bytes_on_disk(server, *tables):
    for table in tables:
        server.sql(f"OPTIMIZE TABLE kprof.{table} FINAL")
    return server.number("SELECT sum(bytes_on_disk) FROM system.parts WHERE active AND "
                         f"database = 'kprof' AND table IN {tables}")


def run(bench):
    copies = max(1, int(os.environ.get("FLEET_HOSTS", 1000)) // PUSHED_HOSTS)
    (server,) = start_cluster(bench.spawn, bench.folder, shards=1)
    url = server.url("kprof")
    samples, sent = map(int, bench.measure(bench.program("fleet"), url, PUSHED_HOSTS, INTERVALS)
                        .stdout.split())
    bench.value("sent, per host and hour", sent / PUSHED_HOSTS, "B")
    bench.value("samples on disk, per host and hour",
                bytes_on_disk(server, "samples", "intervals") / PUSHED_HOSTS, "B")
    bench.value("distinct stacks", server.number("SELECT uniqExact(id) FROM kprof.stacks"))
    bench.value("stacks and frames on disk", bytes_on_disk(server, "stacks", "frames"), "B")
    copy_hosts(server, copies)
    wait_for(lambda: time.sleep(1) or not server.number("SELECT count() FROM system.merges"),
             "merges to end", 600)
    samples *= copies
    bench.value(f"samples of {copies * PUSHED_HOSTS:,} hosts in an hour", samples)

    def report(parts, *options):
        cost = bench.measure(KPROF, "report", url, "--since", "1d", "-f", "folded", *options)
        total = sum(int(line.rpartition(" ")[2]) for line in cost.stdout.splitlines())
        assert total * parts == samples
        return cost.wall_s

    for label, parts, *options in (
            ("the whole fleet", 1),
            ("one service of 50", 50, "--label", "service_name=service0"),
            ("one host", copies * PUSHED_HOSTS, "--label", "host=host-0")):
        (seconds,) = bench.alternate(lambda: report(parts, *options), runs=3, warm_up=False)
        bench.value(f"kprof report: {label}", seconds, "s")
