"""Times and sizes mean the same in options, variables, URLs, HTTP parameters and diff's ranges."""

import os
import time
from urllib.parse import quote

import pytest
from harness.fleet import Agent

NOON = 1772366400  # date -ud '2026-03-01 12:00' +%s
TOKYO = {"TZ": "JST-9"}


def add(store, name, start):
    return store.add([({"process": "shop"}, [name], 1)], start)


def leaves(result):
    return {stack[-1] for stack in result.folded.stacks}


def test_moments_are_local_unless_they_have_a_zone(kprof, store):
    for name, start in ("before", NOON - 60), ("noon", NOON), ("after", NOON + 60):
        add(store, name, start)
    for since, until in [("2026-03-01 21:00", "2026-03-01 21:00:30"), (f"@{NOON}", f" @{NOON + 1}"),
                         ("2026-03-01 12:00 +0000", "2026-03-01T12:01Z")]:
        assert leaves(kprof("report", store, "--since", since, "--until", until, env=TOKYO)) == \
            {"noon"}
    assert kprof("diff", store, "--before", "2026-03-01 .. 2026-03-01 21:00", "--after",
                 "2026-03-01 21:01 .. ", "-f", "folded", env=TOKYO).stdout == \
        "shop;after 0 1\nshop;before 1 0\n"


def test_since_takes_nothing_from_the_future(kprof, spawn, store):
    add(store, "ran_earlier", time.time() - 7200)
    add(store, "ran_lately", time.time() - 60)
    future = add(store, "misdated", time.time() + 8 * 86400)
    assert leaves(kprof("report", store, "--since", "10 min ago")) == {"ran_lately"}
    assert not kprof("report", future, "--since", "10m").stdout
    assert kprof("diff", store, "--before", "..1h", "--after", "1h..", "-f", "folded").stdout == \
        "shop;ran_earlier 1 0\nshop;ran_lately 0 1\n"
    assert leaves(kprof("report", store)) == {"ran_earlier", "ran_lately", "misdated"}
    agent = Agent(kprof, store, "-p", spawn("sleep", 600).pid,
                  env={"KPROF_MAX_AGE": " 30 days", "KPROF_MAX_SIZE": "5Gi"})
    pasted = time.strftime("%FT%T+00:00", time.gmtime(time.time() - 600))
    for query in "", f"since={quote('10 min ago')}", f"since={pasted}":
        status, page = agent.request(f"/api/profile?{query}")
        assert status == 200 and b"ran_lately" in page
        assert b"misdated" not in page and b"ran_earlier" not in page
    status, page = agent.request("/api/range?since=0200")
    assert status == 400 and b"02:00" in page


@pytest.mark.parametrize("words, env, meaning", [
    ("agent --max-age 30", {}, "30d is days"),
    ("agent --max-age 3M", {}, "3m or 90d"),
    ("agent", {"KPROF_MAX_AGE": "30"}, "30d is days"),
    ("agent --push clickhouse://127.0.0.1:1?retention=30", {}, "30d is days"),
    ("agent --push clickhouse://127.0.0.1:1?retention=3000M", {}, "minutes or months"),
    ("cache prune --max-age 30", {}, "30d is days"),
    ("report store --since 20261229", {}, "2026-12-29"),
    ("report store --until 1798500000", {}, "@1798500000"),
    ("report store --since 0200", {}, "02:00"),
    ("diff store --before 2h..1h --after 30..", {}, "30m minutes"),
])
def test_a_doubtful_time_is_refused_with_its_likely_meanings(kprof, store, words, env, meaning):
    file = add(store, "kept", time.time() - 86400)
    target = ["--store", store, "-p", os.getpid()] if words.startswith("agent") else []
    assert meaning in kprof(*words.split(), *target, env=env, status=2, timeout=20).stderr
    assert file.exists()
