"""ClickHouse's rollups change no answer, whenever and however often the rows arrive."""

import random
import shutil

from harness import run
from harness.fleet import Store, rfc3339
from harness.fleet.answers import SECOND, ask, chosen, labels_of, series_of
from harness.fleet.clickhouse import roll_up
from harness.fleet.protobuf import decode

MINUTE, HOUR, DAY = 60, 3600, 86400
MIDNIGHT = 1772323200  # date -ud 2026-03-01 +%s
AWKWARD = "it's {a|b} $ \\'); -- \"ü\" %s`"

# Its ends need raw rows and windows of every length, and it holds one whole day.
RAGGED = {"since": (MIDNIGHT - HOUR - 11 * MINUTE - 25) * SECOND,
          "until": (MIDNIGHT + DAY + HOUR + 11 * MINUTE + 25) * SECOND}
WHOLE_HOURS = {"since": (MIDNIGHT - 2 * HOUR) * SECOND, "until": (MIDNIGHT + 26 * HOUR) * SECOND}
BEFORE = [-4290, -4280, -4260, -4210, -4200, -3610, -3600, -10]
OFFSETS = BEFORE + [0, 10, 700, 5 * HOUR] + [DAY - offset - 10 for offset in BEFORE]


def fill(store, offsets, hosts=("web-1", "web-2", "web-3")):
    """Returns what it wrote. The labels there also tell each sample's leaf."""
    chance, written = random.Random(len(offsets)), []
    for start in (MIDNIGHT + offset for offset in offsets):
        for host, kind in [(host, "cpu") for host in hosts] + [(hosts[0], "wall")]:
            samples = [({"process": "app", "service_name": service, "pod": f"{service}-{host}",
                         "version": "1" if start < MIDNIGHT + 20 else "2", AWKWARD: service},
                        ["main", leaf, "main"], chance.randrange(1, 50))
                       for service in ("shop", chance.choice(["bank", AWKWARD]))
                       for leaf in chance.sample(["parse", "draw", "TLS_write"], 2)]
            store.add(samples, start, kind, host, lost=3)
            written += [(start * SECOND, {"host": host, "profile_type": kind, **labels}, count,
                         stack[1]) for labels, stack, count in samples]
    return written


def assert_answers(kprof, url, written):
    def samples(labels=(), leaf=None, **times):
        return chosen([row[:3] for row in written if leaf in (None, row[3])], labels, **times)

    for labels, key in [((), "version"), ((f"{AWKWARD}={AWKWARD}",), "service_name"),
                        (("service_name=shop",), "pod")]:
        sums = {}
        for leaf in "parse", "draw", "TLS_write":
            for _, has, count in samples([*labels, "profile_type=cpu"], leaf, **RAGGED):
                stack = (f"{key}={has[key]}".replace(";", ":"), "app", "main", leaf, "main")
                sums[stack] = sums.get(stack, 0) + count
        assert sums == kprof(
            "report", url, "--group-by", key, *(f"--label={label}" for label in labels),
            *(f"--{end}={rfc3339(ns // SECOND)}" for end, ns in RAGGED.items())).folded.stacks
    for labels, key, step, times, leaf, code in [
        ((), "service_name", HOUR, WHOLE_HOURS, None, {}),
        (("version=2",), "host", 10 * MINUTE, WHOLE_HOURS, None, {}),
        (("profile_type=wall",), None, HOUR, RAGGED, None, {}),
        (("profile_type=cpu",), "version", HOUR, WHOLE_HOURS, None, {"function": "main"}),
        (("profile_type=cpu",), "service_name", HOUR, WHOLE_HOURS, "TLS_write", {"word": "tls"}),
    ]:
        assert ask(url, "series", labels, key=key, max=2, step=step * SECOND, **times, **code) == \
            series_of(samples(labels, leaf, **times), key, 2, step * SECOND, **times)
    assert ask(url, "labels", max=3, **RAGGED) == labels_of(samples(**RAGGED), None, 3)

    starts = [start for start, *_ in written]
    assert ask(url, "span") == [[str(min(starts)), str(max(starts)), str(10 * SECOND)]]
    hosts = []
    for host in sorted({has["host"] for _, has, _ in samples(**RAGGED)}):
        own = samples([f"host={host}"], **RAGGED)
        recordings = sorted({(start, has["profile_type"]) for start, has, _ in own})
        hosts.append([host, recordings[0][0], recordings[-1][0] + 10 * SECOND,
                      len({start for start, _ in recordings}),
                      sum(count for *_, count in own), 3 * len(recordings)])
    assert ask(url, "hosts", **RAGGED) == [list(map(str, row)) for row in hosts]


def description(kprof, label, *sources):
    """When the intervals that match were, and their health, by which `diff` weighs a side."""
    kprof("report", *sources, "--label", label, "-o", "sum.pb.zst")
    top = decode(run("zstd", "-dc", kprof.folder / "sum.pb.zst", text=False).stdout)
    recording = decode(top[1000][0])
    counters = {top[6][counter[1][0]].decode(): counter[2]
                for counter in map(decode, recording[11] + recording[12])}
    return top[9], top[10], *(counters[name] for name in ("sampling_ns", "lost", "ring_full"))


def test_rollups_change_no_answer(kprof, servers, push, tmp_path):
    hosts = "+".join(server.host for server in servers)
    url = f"clickhouse://{hosts}/summed?cluster=fleet&retention=off"
    store, late = Store(tmp_path / "store"), Store(tmp_path / "late")
    written = fill(store, OFFSETS)
    push(store, url, only_backlog=True)
    assert roll_up(kprof, url, "summed", servers) > 0
    assert all(server.number("SELECT count() FROM summed.rolled_local") for server in servers)
    assert_answers(kprof, url, written)

    # A host comes back with a backlog, and another one sends everything again.
    for server in servers:
        for table in "samples", "intervals", "rollup_stacks", "rollup_totals", "rollup_intervals":
            server.sql(f"SYSTEM STOP MERGES summed.{table}_local")
    written += fill(late, [-3620, 20, 6 * HOUR], ["web-0"])
    push(late, url, only_backlog=True)
    assert_answers(kprof, url, written)
    shutil.rmtree(store.path / "pushed")
    push(store, url, only_backlog=True)
    roll_up(kprof, url, "summed", servers)

    # The whole day is then read from its rollups alone.
    for server in servers:
        server.drop_partition("summed.samples_local", 20260301)
    of_cpu = chosen([row[:3] for row in written], ["profile_type=cpu"], **RAGGED)
    assert ask(url, "stacks", **RAGGED)[0][1] == str(sum(count for *_, count in of_cpu))
    for label in "version=1", "service_name=bank", "service_name=shop":
        summed = description(kprof, label, url)
        assert summed[:3] == description(kprof, label, store, late)[:3]
    # Every recording has samples of the shop, which gets its share of their losses.
    of_cpu = chosen([row[:3] for row in written], ["profile_type=cpu"])
    lost = 3 * len({(start, has["host"]) for start, has, _ in of_cpu})
    of_shop, of_all = (sum(count for *_, count in rows)
                       for rows in (chosen(of_cpu, [label]), of_cpu))
    assert summed[3:] == ([round(lost * of_shop / of_all)],) * 2
