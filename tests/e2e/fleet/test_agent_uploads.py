"""What Pyroscope and OTLP targets share: parts, outages and refusals."""

import itertools
import threading
import time
from collections import Counter

import pytest
from harness import build_workload, run
from harness.fleet import QUICK, Agent, OtlpReceiver, Pyroscope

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


def test_the_agent_waits_as_long_as_the_server_asks(kprof, store, idle, kind):
    store.add([({"service_name": "shop"}, ["main"], 1)])
    times, answers = [], iter([(429, b"", "Retry-After: 1")])
    with kind() as server:
        server.intercept = lambda headers: times.append(time.monotonic()) or next(answers, None)
        Agent(kprof, store, *idle, "--push", server.url).wait_until_pushed()
    assert times[1] - times[0] >= 1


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


def test_each_sample_type_has_its_name_and_unit(kprof, cgroup, store, kind):
    """The first recording holds two sources, and the agent's own hold one each."""
    grow = build_workload("touch_pages.c"), 4096
    kprof("-e", "cpu-clock", "--resident", "-F", 999, "-o", store.add([]), "--", *grow)
    with kind() as server:
        agent = Agent(kprof, store, "--cgroup", cgroup, "--resident", *QUICK, "--push", server.url)
        run(*cgroup.command(*grow))
        run(*cgroup.command(build_workload("hot.c"), 0.05))
        agent.wait_for_more("store_written_recordings_total", 2)
        agent.wait_until_pushed()
        assert "until the next start" not in agent.stop().stderr
        stored, arrived = Counter(), Counter()
        for recording in map(store.read, store.files):
            for *_, values in recording.samples:
                stored.update(dict(zip(recording.sample_types[1::2], values[1::2])))
        if kind is Pyroscope:
            for unit in "nanoseconds", "bytes":
                for (name, *_), value in server.counts("__name__", unit=unit).items():
                    arrived[name.removeprefix("process_"), unit] += value
        else:
            for each in server.samples:
                scale = each.period if each.type == ("samples", "count") else 1
                assert each.period and (scale > 1 or each.type == each.period_type)
                arrived[each.period_type] += each.values[0] * scale
    assert arrived == stored and stored["resident", "bytes"] > 16e6 and stored["cpu", "nanoseconds"]
