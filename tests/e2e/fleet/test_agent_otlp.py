"""Pushing OTLP, as a receiver that is written from the specification sees it."""

from collections import Counter

from harness import build_workload
from harness.fleet import QUICK, Agent, OtlpReceiver
from harness.fleet.otlp import totals
from harness.fleet.protobuf import encode


def test_a_live_agents_samples_arrive_as_sums_with_their_resource(kprof, spawn, store):
    with OtlpReceiver(prefix="/otlp") as server:
        agent = Agent(kprof, store, "-p", spawn(build_workload("hot.c")).pid, *QUICK, "--timeline",
                      "--label", "host=web-1", "--label", "service_name=shop", "--label", "env=a",
                      "--push", server.url, env={"KPROF_OTLP_TOKEN": "secret"})
        agent.wait_for_more("samples_total", 50)
        assert "until the next start" not in agent.stop().stderr
    stored = Counter()
    for recording in map(store.read, store.files):
        for _, stack, values in recording.samples:
            stored["web-1", "shop", "a", *stack] += values[0]
    assert totals(server.samples, "host.name", "service.name", "env") == stored
    assert {(each.type, each.period, len(each.values)) for each in server.samples} == \
        {(("samples", "count"), store.read(store.files[0]).period, 1)}
    ids = [each for request in server.requests for each in request.ids]
    assert len(set(ids)) == len(ids) >= len(server.requests)
    assert {headers["Authorization"] for headers in server.taken} == {"Bearer secret"}


def test_kubernetes_labels_have_the_conventions_names(kprof, spawn, store):
    store.add([({"service_name": "shop/web", "workload": "web", "namespace": "shop", "pod": "web-0",
                 "pod_uid": "u", "container": "app", "container_id": "c", "cgroup": "/a",
                 "process": "java", "state": "blocked"}, ["main"], 2),
               ({"service_name": "cache", "container": "cache"}, ["main"], 1)], kind="wall")
    with OtlpReceiver() as server:
        Agent(kprof, store, "-p", spawn("sleep", 600).pid, "--push", server.url).wait_until_pushed()
    pod, docker = server.samples
    assert pod.resource == {
        "host.name": "here", "service.name": "shop/web", "workload": "web",
        "k8s.namespace.name": "shop", "k8s.pod.name": "web-0", "k8s.pod.uid": "u",
        "k8s.container.name": "app", "container.id": "c", "process.linux.cgroup": "0::/a",
        "process.executable.name": "java"}
    assert (pod.attributes, pod.type, pod.values) == \
        ({"state": "blocked"}, ("wall", "nanoseconds"), [20_000_000])
    assert docker.resource["container.name"] == "cache"


def test_https_reaches_only_a_receiver_that_is_trusted(kprof, spawn, store, certificate):
    store.add([({"service_name": "shop"}, ["main"], 3)])
    with OtlpReceiver(certificate) as trusted, OtlpReceiver(certificate) as unknown:
        agent = Agent(kprof, store, "-p", spawn("sleep", 600).pid, "--push", unknown.url,
                      "--push", f"{trusted.url}?ca_file={certificate[0]}")
        agent.wait_until_pushed(trusted.host)
        agent.wait_until("push_failures_total", lambda failures: failures > 0, unknown.host)
    assert trusted.counts() == {("main",): 3} and not unknown.taken


def test_what_the_receiver_rejects_is_counted_and_not_sent_again(kprof, spawn, store):
    answers = iter([(200, encode((1, encode((1, 1), (2, b"no room for secret"))))),
                    (500, encode((1, 13), (2, b"a permanent error"))),
                    (200, encode((1, encode((2, b"only a warning"))))),
                    (200, b"<html>Please log in</html>")])
    for count in 1, 2, 4, 8:
        store.add([({"service_name": "shop"}, ["main"], count)])
    with OtlpReceiver() as server:
        server.intercept = lambda headers: next(answers, None)
        agent = Agent(kprof, store, "-p", spawn("sleep", 600).pid, "-v", "--push", server.url,
                      env={"KPROF_OTLP_TOKEN": "secret"})
        agent.wait_until_pushed()
    assert server.counts() == {("main",): 8}
    assert agent.metric("push_refused_samples_total") == 1 + 2
    assert agent.metric("push_dropped_recordings_total", "refused") == 2
    for said in "answered 200: no room for ******", "answered 500: a permanent", "is not OTLP":
        assert said in agent.stderr
