"""The explorer in a browser. Its checks are in tests/web/explorer.js."""

import json
import os
import re
import time

from harness import ROOT, run, tool, wait_for
from harness.advice import Advice
from harness.fleet import QUICK, Agent, start_cluster
from harness.fleet.served import serve
from harness.fleet.shop import REGRESSION, run_shop

HOSTILE = "</script><img src=x onerror=alert(1)>\"'&"
LONG = "/kubepods.slice/" + "kubepods-burstable-pod0123456789abcdef.slice/" * 6 + "the-end.scope"


def fill(store, start):
    """200 s of two cores, with four more for 20 s from the middle. 1,000 samples are a core."""
    store.add([({"service_name": "shop"}, ["main"], 1)], start - 7200, host="gone")
    store.add([({"service_name": "shop"}, ["main", "wait_for_lock"], 50)], start, "wall")
    store.add([({"service_name": "shop"}, ["main", "grow"], 5)], start, "resident", unit="bytes")
    store.add([({"service_name": "bank"}, ["main", "audit"], 40)], start + 190, host="lossy",
              lost=10)
    for offset in range(0, 200, 10):
        shop = {"service_name": "shop", "shift": "early" if offset < 50 else "late"}
        samples = [(shop, ["main", "take_order"], 1500),
                   ({"service_name": "bank", "cgroup": LONG}, ["[truncated]", "move_money"], 400),
                   ({"service_name": "odd", "<b>key": HOSTILE}, ["main", HOSTILE], 100)]
        if 100 <= offset < 120:
            samples.append(({"service_name": "indexer"}, ["main", "rebuild_index"], 4000))
        store.add(samples, start + offset)


def test_explorer_works_in_a_browser(kprof, spawn, store, tmp_path):
    (database,) = start_cluster(spawn, tmp_path / "servers", shards=1)
    run_shop(kprof, database.url("shop"))
    fleet = serve(kprof, database.url("shop"))

    start = int(time.time()) // 10 * 10 - 200
    fill(store, start)
    late = store.add([({"service_name": "shop"}, ["main", "just_arrived"], 500)], start + 195)
    agent = Agent(kprof, store, "-p", spawn("sleep", 600).pid, "--interval", "1h")
    facts = {"regression": REGRESSION, "start": start, "hostile": HOSTILE, "long": LONG,
             "folder": str(tmp_path), "arrival": [str(late.rename(tmp_path / "late")), str(late)]}
    done = run("node", "--test-reporter=spec", ROOT / "tests/web/explorer.js", status=None,
               timeout=900, env={**os.environ, "KPROF_BROWSER": tool("chromium"),
                                 "FLEET_URL": fleet.url, "AGENT_URL": agent.url,
                                 "FACTS": json.dumps(facts)})
    assert done.returncode == 0, done.stdout + done.stderr
    assert re.search(r"pass [1-9]", done.stdout)


def test_quiet_host_is_back_once_its_agent_is_started(kprof, spawn, store):
    def is_quiet():
        (host,) = server.api("hosts")["hosts"]
        return host["is_quiet"]

    store.add([({}, ["main"], 1)], time.time() - 600, host="web-1")
    server = serve(kprof, store)
    assert is_quiet()
    Advice("start its agent").taken_from(server.request("/")[1].decode())
    Agent(kprof, store, "-p", spawn("sleep", 600).pid, *QUICK, "--label", "host=web-1")
    wait_for(lambda: not is_quiet(), "the host to be back")
