"""What a live profile offers to scrapers, which lose the labels of samples."""

import gzip
from concurrent.futures import ThreadPoolExecutor

from harness import build_workload
from harness.fleet import Agent
from harness.fleet.protobuf import Pprof


def test_a_pull_is_narrowed_grouped_and_has_its_service_twice(kprof, spawn, store):
    pids = [spawn(build_workload("hot.c", name=name), ready="ready").pid for name in ("one", "two")]
    agent = Agent(kprof, store, "-p", ",".join(map(str, pids)), "-F", 499, "--label", "env=prod",
                  "--label", "service_name=shop")

    def pull(query):
        status, body = agent.request(f"/debug/pprof/profile?seconds=1&{query}")
        assert status == 200, body
        return Pprof(gzip.decompress(body)).samples

    with ThreadPoolExecutor() as pool:
        plain, narrowed, grouped = pool.map(
            pull, ["label=", "label=process%3Dtwo", "group_by=env&group_by=process"])
    assert {(labels["service_name"], labels["service"]) for labels, _, _ in plain} == \
        {("shop", "shop")}
    assert {labels["process"] for labels, _, _ in narrowed} == {"two"}
    assert {stack[:3] for _, stack, _ in grouped if "hot" in stack} == \
        {("env=prod", f"process={name}", "_start") for name in ("one", "two")}
    for query in "label=process", "&".join(["group_by=a"] * 17):
        assert agent.request(f"/debug/pprof/profile?seconds=300&{query}")[0] == 400
