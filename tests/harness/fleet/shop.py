"""A small fleet of real agents over real services, with one regression planted in it."""

import time

from ..cgroup import Cgroup
from ..process import Processes
from ..workload import build_workload
from .agent import Agent

HOSTS = {"web-1": ["checkout", "search"], "web-2": ["checkout", "catalog"]}
RELEASES = ["1.4", "1.5"]
REGRESSION = {"service": "checkout", "release": "1.5", "function": "match_coupon"}


def run_release(kprof, top, url, release, seconds, options):
    program = build_workload("fleet/shop.c")
    with Processes() as processes:
        agents = []
        for host, services in HOSTS.items():
            machine = top.child(f"{host}-{release}")
            for service in services:
                unit = machine.child(f"{service}.service")
                processes.start(*unit.command(program, service, release), ready="ready")
            agents.append(Agent(kprof, kprof.folder / host, "--cgroup", machine, *options,
                                "--label", f"host={host}", "--label", f"version={release}",
                                "--push", url))
        time.sleep(seconds)
        for agent in agents:
            agent.wait_until("samples_total", lambda samples: samples > 150)
            agent.wait_until_pushed()
        for agent in agents:
            agent.stop()


def run_shop(kprof, url, seconds=2, options=("--interval", "500ms", "-F", 499)):
    """Each host is a cgroup with an agent of its own. All run one release, and then the next."""
    top = Cgroup()
    try:
        for release in RELEASES:
            run_release(kprof, top, url, release, seconds, options)
    finally:
        top.remove()
