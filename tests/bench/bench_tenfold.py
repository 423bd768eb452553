"""Ten times the stacks, timeline entries, JIT methods, live blocks or hosts, also awkward ones.

The inputs are files, replays (replay_many.c) and a ClickHouse, so nothing is sampled. OLD_KPROF
names an earlier kprof, which runs once on each input that it can read. TENFOLD picks parts, as in
TENFOLD="hosts stacks".
"""

import os
import random
import subprocess
import time
from dataclasses import replace

from harness import KPROF
from harness.bench.inputs import (PUSHED_HOSTS, add_hosts, methods_in, write_branches,
                                  write_perf_map, write_walks)
from harness.bench.peers import OLD_KPROF
from harness.fleet import start_cluster
from harness.fleet.footprint import own_cpu_seconds, peak_rss_bytes
from harness.fleet.served import serve

GROWTH_MAX = 12


def compare(bench, label, count, cost_of):
    """`label` has {} for the larger count."""
    small, large = bench.alternate(lambda: cost_of(count), lambda: cost_of(10 * count), runs=3,
                                   warm_up=False)
    label = label.format(f"{10 * count:,}")
    bench.ratio(f"{label}: CPU", large.cpu_s, "a tenth", small.cpu_s, "s", at_most=GROWTH_MAX)
    bench.ratio("the same: peak RSS", large.peak_rss_bytes, "a tenth", small.peak_rss_bytes, "B",
                at_most=GROWTH_MAX)


def compare_command(bench, label, count, command):
    """`command` is kprof's arguments, with {0} for the count."""
    def cost_of(number, program=KPROF, status=0):
        return bench.measure(program, *command.format(number).split(), stdout=subprocess.DEVNULL,
                             status=status)

    compare(bench, label, count, cost_of)
    small = OLD_KPROF and cost_of(count, OLD_KPROF, status=None)
    if small and small.status == 0:
        bench.ratio("the same by OLD_KPROF: CPU", cost_of(10 * count, OLD_KPROF).cpu_s, "a tenth",
                    small.cpu_s, "s")


def compare_replay(bench, label, count, kind):
    """Leaves the recordings, as KIND-COUNT.pb.zst."""
    def cost_of(number):
        cost = bench.measure(bench.program("replay_many"), kind, number, f"{kind}-{number}.pb.zst")
        return replace(cost, cpu_s=float(cost.stdout))

    compare(bench, label, count, cost_of)


def write_leaves(path, count):
    """Each stack has a function of its own under one caller, and all names begin alike."""
    path.write_text("".join(f"app;main;std::vector<{'std::string, ' * 6}T{number}>::at 1\n"
                            for number in random.Random(1).sample(range(count), count)))


def stacks(bench):
    count = 20_000
    for number in count, 10 * count:
        write_walks(bench.folder / f"walks-{number}", number)
        write_leaves(bench.folder / f"leaves-{number}", number)
        write_branches(bench.folder / f"before-{number}", number)
        write_branches(bench.folder / f"after-{number}", number, seed=2)
    compare_replay(bench, "{} stacks, recorded", count, "stacks")
    for label, command in (
            ("{} stacks to SVG", "report walks-{0} -f svg"),
            ("{} stacks to HTML", "report walks-{0} -f html"),
            ("{} stacks under one caller to HTML", "report leaves-{0} -f html"),
            ("{} stacks to a recording", "report before-{0} -o before-{0}.pb.zst"),
            ("{} stacks from a recording to text", "report before-{0}.pb.zst"),
            ("{} stacks in a diff", "diff before-{0} after-{0} -f table")):
        compare_command(bench, label, count, command)


def timeline(bench):
    compare_replay(bench, "{} timeline entries, recorded", 50_000, "entries")
    for label, command in (
            ("{} entries to HTML", "report entries-{0}.pb.zst -f html"),
            ("{} entries twice, which interleave, to a recording",
             "report entries-{0}.pb.zst entries-{0}.pb.zst -f recording")):
        compare_command(bench, label, 50_000, command)
    compare_replay(bench, "ten entries in each of {} threads, recorded", 1000, "threads")
    for name in "html", "firefox":
        compare_command(bench, f"{{}} threads to {name}", 1000,
                        f"report threads-{{0}}.pb.zst -f {name}")


def methods(bench):
    count, chance = 100_000, random.Random(1)
    orders = {
        "in rising order": lambda n: methods_in(range(n)),
        "in falling order": lambda n: methods_in(reversed(range(n))),
        "in random order": lambda n: methods_in(chance.sample(range(n), n)),
        "that overlap at random": lambda n: (
            (chance.randrange(n * 0x100), chance.randrange(0x10, 0x400)) for _ in range(n)),
        "each inside the last": lambda n: ((16 * i, 32 * (n - i)) for i in range(n)),
    }
    for order, ranges in orders.items():
        for number in count, 10 * count:
            write_perf_map(bench.folder / f"{number}.map", ranges(number))
        compare_command(bench, f"{{}} JIT methods {order}", count,
                        "symbolize --perf-map {0}.map 7f0000000000")


def blocks(bench):
    compare_replay(bench, "{} sampled blocks that live", 20_000, "blocks")
    compare_replay(bench, "{} mappings that live, while others go", 1500, "mappings")


def hosts(bench):
    count, start = 500, int(time.time()) // 60 * 60 - 600
    times = {"since": f"@{start}", "until": f"@{start + 60}"}
    (server,) = start_cluster(bench.spawn, bench.folder, shards=1)

    def explore(number):
        served = serve(bench.kprof, server.url(f"fleet{number}"))
        assert served.api("labels", **times)["labels"]
        assert served.api("series", step="10s", split_by="host", **times)["series"]
        assert served.api("hosts", **times)["hosts"]
        cost = {"cpu_s": own_cpu_seconds(served.pid), "peak_rss_bytes": peak_rss_bytes(served.pid)}
        served.stop()
        return cost

    for number in count, 10 * count:
        bench.measure(bench.program("fleet"), server.url(f"fleet{number}"), PUSHED_HOSTS, 1, start)
        add_hosts(server, f"fleet{number}", number // PUSHED_HOSTS)
    compare(bench, "{} hosts in the explorer's lists and chart", count, explore)
    compare_command(bench, "one service's flame graph by host, of {} hosts", count,
                    f"report {server.url('fleet{0}')} --since @{start} --until @{start + 60} "
                    "--label service_name=service0 --group-by host -f html")


def run(bench):
    parts = {part.__name__: part for part in (stacks, timeline, methods, blocks, hosts)}
    for name in os.environ.get("TENFOLD", "").split() or parts:
        parts[name](bench)
