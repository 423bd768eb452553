"""What Pyroscope and OTLP targets share: parts, outages and refusals."""

import itertools
import threading
import time
from collections import Counter

import pytest
from harness.fleet import Agent, OtlpReceiver, Pyroscope

pytestmark = pytest.mark.parametrize("kind", [Pyroscope, OtlpReceiver])


@pytest.fixture
def idle(spawn):
    return ("-p", spawn("sleep", 600).pid)


def expected(*recordings):
    sums = Counter()
    for labels, stack, count in itertools.chain(*recordings):
        sums[labels["service_name"], *stack] += count
    return sums


def test_large_profiles_are_split_and_no_part_is_sent_twice(kprof, store, idle, kind):
    many = [({"service_name": "many"}, [f"a{n // 200}", f"b{n % 200}"], 1) for n in range(17000)]
    wordy = [({"service_name": "wordy"}, [f"f{n}" + "x" * 3000], 2) for n in range(900)]
    deep = [f"f{n}" for n in range(1500)]
    store.add([*many, *wordy, ({"service_name": "deep"}, deep, 3)])
    with kind() as server:
        statuses = iter([None, 429, None, 408, 502])
        server.intercept = lambda headers: next(statuses, 503)
        agent = Agent(kprof, store, *idle, "--push", server.url)
        agent.wait_until("push_failures_total", lambda failures: failures >= 3)
        agent.stop()
        assert len(server.taken) == 2
        server.intercept = lambda headers: None
        Agent(kprof, store, *idle, "--push", server.url).wait_until_pushed()
        assert not server.refusals
        assert server.counts("service_name") == \
            expected(many, wordy, [({"service_name": "deep"}, ["[truncated]", *deep[-999:]], 3)])
        assert len(server.taken) == server.distinct_bodies


def test_after_an_outage_totals_are_the_stores_less_what_was_refused(kprof, store, idle, kind):
    recordings = [[({"service_name": f"s{n}"}, ["main", f"f{number}"], n + 1) for n in range(70)]
                  for number in range(4)]
    for number, samples in enumerate(recordings):
        store.add(samples, start=time.time() - 60 + number)
    # Of the requests that come together, some are taken and some are not. Then all fail.
    first = iter([None, 413, *[None, 429] * 8] if kind is Pyroscope else [None, 413])
    with kind() as server:
        server.intercept = lambda headers: next(first, 503)
        agent = Agent(kprof, store, *idle, "--push", server.url)
        agent.wait_until("push_failures_total", lambda failures: failures >= 2)
        refused = agent.metric("push_refused_samples_total")
        dropped = agent.metric("push_dropped_recordings_total")
        agent.stop()
        server.intercept = lambda headers: None
        agent = Agent(kprof, store, *idle, "--push", server.url)
        agent.wait_until_pushed()
        stored, arrived = expected(*recordings), server.counts("service_name")
        assert len(server.taken) == server.distinct_bodies and not server.refusals
    assert arrived.items() < stored.items()
    assert stored.total() - arrived.total() == refused > 0
    assert dropped + agent.metric("push_dropped_recordings_total", "refused") == 1


def test_a_part_whose_answer_is_lost_comes_again_unchanged(kprof, store, idle, kind):
    """So a receiver can tell that it is a copy."""
    store.add([({"service_name": "shop"}, ["main"], 1)])
    with kind() as server:
        statuses = iter([504])
        server.rewrite = lambda status: next(statuses, None)
        Agent(kprof, store, *idle, "--push", server.url).wait_until_pushed()
    assert (len(server.taken), server.distinct_bodies) == (2, 1)


@pytest.mark.parametrize("answer", [(400, b"Client sent an HTTP request to an HTTPS server.\n"),
                                    (301, b""), (404, b"")], ids=lambda answer: answer[0])
def test_a_wrong_url_costs_no_recording(kprof, store, idle, kind, answer):
    store.add([({"service_name": "shop"}, ["main"], 1)])
    with kind() as server:
        mended = threading.Event()
        server.intercept = lambda headers: not mended.is_set() and answer
        agent = Agent(kprof, store, *idle, "--push", server.url)
        agent.wait_until("push_failures_total", lambda failures: failures > 0)
        mended.set()
        agent.wait_until_pushed()
        assert server.counts() == {("main",): 1}
