"""The explorer's queries of a simulated fleet in ClickHouse, in schema 1 and then with rollups.

FLEET_HOSTS=1000 sets its size. The last hour is whole. The month before has one interval an hour,
with the samples of one service only. That gives hours and days the rollups of a whole month, but
raw rows of only two hours, so schema 1 is not asked about it.
"""

import os
import time

from harness import KPROF, wait_for
from harness.bench.inputs import PUSHED_HOSTS, add_hosts, insert_copies
from harness.fleet import start_cluster
from harness.fleet.answers import SECOND
from harness.fleet.clickhouse import roll_up
from harness.fleet.served import serve

MINUTE, HOUR, DAY = 60, 3600, 86400
INTERVALS = 360
SERVICES = 50
PERIOD_NS = SECOND // 19
OPENS, WHOLE_FLEET = "an hour opens", "an hour's flame graph: the whole fleet"


def add_month(server, copies, start):
    copy, index = f"n % {copies}", f"intDiv(toUInt32(time) - {start}, 10)"
    hours = f"1 + ({index} + {copy} * 7) % {INTERVALS} + {INTERVALS} * intDiv(n, {copies})"
    seconds = f"toUInt64({start} - ({hours}) * {HOUR})"
    changed = {"day": f"toDate(toUInt16(intDiv({seconds}, {DAY})))",
               "time": f"toDateTime({seconds})", "start_ns": f"{seconds} * {SECOND}",
               "host": f"concat(host, '-', toString({copy}))",
               "interval_id": "cityHash64(interval_id, n, 'month')",
               "labels_id": f"cityHash64(labels_id, toUInt16({copy}))"}
    insert_copies(server, "kprof", "intervals", 2 * copies, changed)
    insert_copies(server, "kprof", "samples", 2 * copies, changed, "service_name = 'service0'")


def bytes_on_disk(server, *tables):
    return server.number("SELECT sum(bytes_on_disk) FROM system.parts WHERE active AND "
                         f"database = 'kprof' AND has({list(tables)}, `table`)")


def measure_pushes(bench, server, start):
    """Returns the samples of one host in an hour."""
    pushed = bench.measure(bench.program("fleet"), server.url("kprof"), PUSHED_HOSTS, INTERVALS,
                           start)
    samples, sent = map(int, pushed.stdout.split())
    for table in ("samples", "intervals", "stacks", "frames"):
        server.sql(f"OPTIMIZE TABLE kprof.{table} FINAL")
    bench.value("sent, per host and hour", sent / PUSHED_HOSTS, "B")
    bench.value("samples on disk, per host and hour",
                bytes_on_disk(server, "samples", "intervals") / PUSHED_HOSTS, "B")
    bench.value("distinct stacks", server.number("SELECT count() FROM kprof.stacks"))
    bench.value("stacks and frames on disk", bytes_on_disk(server, "stacks", "frames"), "B")
    return samples // PUSHED_HOSTS


def seconds_of(function, *args, **options):
    began = time.monotonic()
    function(*args, **options)
    return time.monotonic() - began


class Questions:
    """What the explorer's page asks about the hour from `start`, which has `samples`."""

    def __init__(self, bench, url, start, samples):
        self.bench, self.url, self.start, self.samples = bench, url, start, samples
        self.api = serve(bench.kprof, url).api
        self.hour = {"since": f"@{start}", "until": f"@{start + HOUR}"}
        self.minutes = {"since": f"@{start // MINUTE * MINUTE}", "until": f"@{start + HOUR}"}

    def chart(self, parts=1, **code):
        answer = self.api("series", step="1m", split_by="service_name", **self.minutes, **code)
        assert sum(series["samples"] for series in answer["series"]) * parts == self.samples

    def open_page(self):
        assert self.api("range", **self.minutes)["step"] == MINUTE
        self.chart()
        assert self.api("labels", **self.minutes)["labels"]

    def flame_graph(self, **choice):
        """The same page as the explorer's, but with no limit that schema 1 could reach."""
        options = (f"--{name}={value}" for name, value in {**self.hour, **choice}.items())
        self.bench.measure(KPROF, "report", self.url, "-o", "graph.html", *options)

    def check_total(self, samples, **choice):
        assert self.api("profile", max=0, **{**self.hour, **choice})["total"] == \
            samples * PERIOD_NS


def measure_rollups(bench, asked, hosts, in_schema_1):
    def measure(label, function, at_most=None, **options):
        (seconds,) = bench.alternate(lambda: seconds_of(function, **options), runs=3, warm_up=False)
        bench.value(label, seconds, "s", at_most=at_most)
        if label in in_schema_1:
            bench.ratio(label, seconds, "schema 1", in_schema_1[label], "s")

    service, host = {"label": "service_name=service0"}, {"label": "host=host-0-0"}
    month = {**service, "since": f"@{asked.start - 30 * DAY}"}
    for samples, choice in ((asked.samples, {}), (asked.samples // hosts, host),
                            (3 * asked.samples // SERVICES, month)):
        asked.check_total(samples, **choice)
    measure(OPENS, asked.open_page, 1)
    measure(WHOLE_FLEET, asked.flame_graph, 3)
    measure("an hour's flame graph: one service of 50", lambda: asked.flame_graph(**service))
    measure("an hour's flame graph: one host", lambda: asked.flame_graph(**host))
    measure("an hour of some functions' cost", asked.chart, parts=SERVICES, word="service7::")
    measure("a month's flame graph: one service", lambda: asked.flame_graph(**month), 3)


def run(bench):
    copies = max(1, int(os.environ.get("FLEET_HOSTS", 1000)) // PUSHED_HOSTS)
    hosts = copies * PUSHED_HOSTS
    (server,) = start_cluster(bench.spawn, bench.folder, shards=1)
    url = server.url("kprof")
    # Neither end of the hour is that of a window.
    start = (int(time.time()) // HOUR - 2) * HOUR + 25 * MINUTE + 30
    samples = hosts * measure_pushes(bench, server, start)
    add_hosts(server, "kprof", copies)
    add_month(server, copies, start)
    bench.value(f"samples of {hosts:,} hosts in an hour", samples)
    asked = Questions(bench, url, start, samples)
    in_schema_1 = {OPENS: seconds_of(asked.open_page), WHOLE_FLEET: seconds_of(asked.flame_graph)}

    bench.value("kprof rollup", seconds_of(roll_up, bench.kprof, url, "kprof", [server]), "s")
    # As in a live fleet, the latest whole minute is not rolled up yet.
    server.sql("INSERT INTO kprof.intervals SELECT * FROM kprof.intervals "
               f"WHERE time = toDateTime({start + HOUR - MINUTE}) LIMIT 1")
    wait_for(lambda: not server.number("SELECT count() FROM system.merges"), "merges to end", 600)
    bench.value("rollups on disk, per stack and window", bytes_on_disk(server, "rollup_stacks")
                / server.number("SELECT sum(length(counts)) FROM kprof.rollup_stacks"), "B")
    measure_rollups(bench, asked, hosts, in_schema_1)
