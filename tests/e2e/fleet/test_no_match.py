"""A choice that matches nothing in a store, in ClickHouse or on the agent's page."""

import time

import pytest

from harness.fleet import Agent

HOUR = 3600
CHOICES = [
    ({"label": "service_name=chekout"}, "the nearest is 'checkout'; its values are "),
    ({"label": "verison=1"}, "no sample has the label 'verison'; the nearest is 'version'"),
    ({"group_by": "service"}, "the nearest is 'service_name'; the labels are "),
    ({"since": "4h", "until": "3h"}, "the nearest started at {nearest}"),
]


@pytest.fixture
def nearest(store):
    """Fills the store, and gives the start that is nearest to the range of CHOICES."""
    now = int(time.time())
    for age in 9 * HOUR, 2 * HOUR, 30:
        store.add([({"service_name": "checkout", "version": "1"}, ["main"], 5),
                   ({"service_name": "cart", "version": "2"}, ["main"], 5)], now - age)
    return time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(now - 2 * HOUR))


def assert_explained(kprof, source, nearest):
    for choice, told in CHOICES:
        words = [f"--{name.replace('_', '-')}={value}" for name, value in choice.items()]
        assert told.format(nearest=nearest) in kprof("report", source, *words).stderr
    both = kprof("report", source, "--label", "service_name=cart", "--label", "version=1")
    assert "no sample has them all" in both.stderr


def test_a_store_says_what_there_is(kprof, store, nearest):
    assert_explained(kprof, store, nearest)


def test_the_agents_page_says_what_there_is(kprof, spawn, store, nearest):
    agent = Agent(kprof, store, "-p", spawn("sleep", 600).pid)
    for choice, told in CHOICES:
        chart = agent.api("series", **choice, split_by=choice.get("group_by", ""))
        assert told.format(nearest=nearest) in chart["why"]
        if "group_by" not in choice:
            assert told.format(nearest=nearest) in agent.api("profile", 404, **choice)


def test_clickhouse_says_what_there_is(kprof, server, store, nearest, push):
    push(store, server.url("choices"))
    assert_explained(kprof, server.url("choices"), nearest)
