"""The agent on one host: its recordings, their labels, and its store."""

import os
import re
import time

import pytest
from harness import build_workload, cpu_seconds, run, wait_for, wait_for_cpu
from harness.fleet import QUICK, Agent, SmallDisk, rfc3339

DOCKER_ID, POD_CONTAINER_ID = "d" * 64, "c" * 64
POD, POD_UID = "checkout-7d9f8b6c54-x2k9p", "0f4c3a52-7c1e-4b7e-9d0a-2f6f1b8e5c11"


def lay_out_node(root):
    docker = root / "var/lib/docker/containers" / DOCKER_ID
    docker.mkdir(parents=True)
    (docker / "config.v2.json").write_text('{"Config":{"Labels":{"Name":"/no"}},"Name":"/cache"}')
    (root / f"var/log/pods/shop_{POD}_{POD_UID}").mkdir(parents=True)
    (root / "var/log/containers").mkdir()
    (root / f"var/log/containers/{POD}_shop_app-{POD_CONTAINER_ID}.log").touch()
    return root


def test_every_sample_is_stored_with_its_labels(kprof, spawn, cgroup, store, tmp_path):
    pod = f"kubepods.slice/kubepods-pod{POD_UID.replace('-', '_')}.slice"
    places = {"redis": "system.slice/redis.service", "hot": "user.slice/session-1.scope",
              "cache": f"docker/{DOCKER_ID}",
              "shop/checkout": f"{pod}/cri-containerd-{POD_CONTAINER_ID}.scope"}
    groups = {service: cgroup.child(path) for service, path in places.items()}
    agent = Agent(kprof, store, "--cgroup", cgroup, "--node-root", lay_out_node(tmp_path / "node"),
                  env={"KPROF_LABEL": "env=prod,zone=b", "KPROF_INTERVAL": "200ms",
                       "KPROF_FREQUENCY": "499"})
    for group in groups.values():
        run(*group.command(build_workload("hot.c"), 0.3))
    agent.wait_for_more("store_written_recordings_total", 2)
    assert kprof("report", store, "--since", "1h", "--label", "service_name=redis").folded.total
    agent.wait_until("store_written_recordings_total", lambda written: written >= 3)
    agent.stop()

    folded = kprof("report", store, "--group-by", "service_name").folded
    for service in places:
        assert 90 < folded.count(f"service_name={service}", "main", "hot") < 230
    recordings = list(map(store.read, store.files))
    assert len(recordings) > 3
    for before, after in zip(recordings, recordings[1:]):
        assert abs(before.start_ns + before.duration_ns - after.start_ns) < 1e6
    found = {labels["service_name"]: labels for recording in recordings
             for labels, stack, _ in recording.samples if "hot" in stack}
    more = {"cache": {"container": "cache", "container_id": DOCKER_ID},
            "shop/checkout": {"container": "app", "container_id": POD_CONTAINER_ID, "pod": POD,
                              "pod_uid": POD_UID, "namespace": "shop", "workload": "checkout"}}
    for service, path in places.items():
        assert found[service].pop("cgroup").endswith(f"/{cgroup.path.name}/{path}")
        assert found[service] == {"host": os.uname().nodename, "service_name": service,
                                  "process": "hot", "env": "prod", "zone": "b",
                                  **more.get(service, {})}


def test_sigterm_stores_the_open_interval_and_a_second_agent_is_refused(kprof, spawn, store):
    target = spawn(build_workload("hot.c"), ready="ready")
    agent = Agent(kprof, store, "-p", target.pid, "--interval", "1h", "-F", 499)
    before = cpu_seconds(target.pid)
    refusal = kprof("agent", "--store", store, "-p", target.pid, status=1)
    assert "another agent is using the store" in refusal.stderr
    wait_for_cpu(target.pid, 0.3)
    used = cpu_seconds(target.pid) - before
    assert not store.files
    agent.stop()
    assert len(store.files) == 1
    assert kprof("report", store).folded.count("main", "hot") > 0.6 * 499 * used
    assert store.files[0].stat().st_mode & 0o007 == 0


def test_waiting_is_recorded_and_the_agent_ends_with_its_target(kprof, spawn, store):
    store.add([({"process": "earlier"}, ["main"], 7)])
    target = spawn("sleep", 600)
    agent = Agent(kprof, store, "-p", target.pid, "--wall", "--interval", "200ms")
    agent.wait_for_more("store_written_recordings_total", 4)
    target.kill()
    assert "the target has ended" in agent.running.wait().stderr

    mixed = kprof("report", store)
    assert mixed.folded.stacks == {("earlier", "main"): 7}
    assert "--label profile_type=wall" in mixed.stderr
    waits = kprof("report", store, "--label", "profile_type=wall", "--group-by", "state").folded
    run_us = sum(store.read(file).duration_ns for file in store.files[1:]) / 1000
    assert 0.5 * run_us < waits.count("state=blocked", re.compile("nanosleep")) < 1.1 * run_us


def test_queries_select_by_time_and_label_and_read_only_their_range(kprof, store):
    midnight = time.time() // 86400 * 86400 - 86400
    for start, version, work in ((-10, "1", "old"), (0, "1", "old"), (10, "2", "new")):
        store.add([({"process": "shop", "version": version}, ["main", work], 100),
                   ({"process": "cron"}, ["main"], 1)], midnight + start)
    damaged = [store.add([], midnight + start) for start in (20, 30, 40)]
    damaged[0].write_bytes(damaged[0].read_bytes()[:-5])
    damaged[1].write_bytes(b"")
    damaged[2].unlink()
    os.mkfifo(damaged[2])

    in_range = kprof("report", store, "--since", rfc3339(midnight), "--until",
                     rfc3339(midnight + 20), "--label", "process=shop", "--group-by", "version")
    assert in_range.folded.stacks == {("version=1", "shop", "main", "old"): 100,
                                      ("version=2", "shop", "main", "new"): 100}
    assert "damaged" not in in_range.stderr
    everything = kprof("report", store)
    assert everything.folded.total == 303
    for file in damaged:
        assert re.search(f"damaged.*{file.name}", everything.stderr)
    assert kprof("report", store, "--label", "version=2", "--label", "version=").folded.total == 103
    by_label = kprof("diff", store, "--before", "version=1", "--after", "version=2").stdout
    release = rfc3339(midnight + 5)
    by_time = kprof("diff", store, "--label", "process=shop", "--before", f"3d..{release}",
                    "--after", f"{release}..").stdout
    assert by_label == by_time == "shop;main;new 0 100\nshop;main;old 100 0\n"
    assert "version=1 in store &#x2192; version=2 in store" in kprof(
        "diff", store, "--before", "version=1", "--after", "version=2", "-f", "svg").stdout

    (store.path / "kprof-store").write_text("kprof store 2\n")
    assert "this kprof does not know" in kprof("report", store, status=1).stderr
    refused = kprof("agent", "--store", store, "-p", os.getpid(), status=1)
    assert "this kprof does not know" in refused.stderr
    assert "not an agent's store" in kprof("report", damaged[0].parent, status=1).stderr


def test_the_profile_type_is_a_label_in_a_store_and_in_a_file(kprof, store):
    cpu = store.add([({"process": "shop"}, ["main"], 7)])
    store.add([({"process": "shop"}, ["wait"], 1)], kind="wall")
    for source in store, cpu:
        chosen = kprof("report", source, "--label", "profile_type=cpu", "--group-by",
                       "profile_type")
        assert chosen.stdout == "profile_type=cpu;shop;main 7\n" and "warn" not in chosen.stderr
    assert not kprof("report", cpu, "--label", "profile_type=wall").stdout
    for absent in ["--group-by", "zone"], ["--pids"], ["--threads"]:
        assert f"{' '.join(absent)}: no sample has" in kprof("report", store, *absent).stderr


def test_a_report_does_not_replace_a_recording_of_its_store(kprof, store):
    file = store.add([({"process": "shop"}, ["main"], 7)])
    assert "a recording of the store" in kprof("report", store, "-o", file, status=2).stderr
    for _ in range(2):
        kprof("report", store, "-o", file.with_name("sum.pb.zst"))
    assert kprof("report", store).folded.total == 7


def test_a_mistyped_variable_gets_the_nearest_one(kprof, spawn, store):
    env = {"KPROF_LABELS": "a=b", "KPROF_MAX_AGE": "1d", "KPROF_LISTEN_TOKEN": "x",
           "KPROF_PYROSCOPE_TOKEN": "y"}
    log = Agent(kprof, store, "-p", spawn("sleep", 600).pid, env=env).stop().stderr
    assert re.findall("ignoring.*", log) == ["ignoring KPROF_LABELS: did you mean KPROF_LABEL?"]


def test_retention_removes_only_the_agents_own_files(kprof, spawn, store):
    old = store.add([], time.time() - 9 * 86400)
    alone = store.add([], time.time() - 8 * 86400)
    recent = store.add([], time.time() - 6 * 86400)
    foreign = [old.with_name(old.name + ".keep"), old.with_name("1.pb.zst"), store.path / "notes"]
    for file in foreign:
        file.write_text("mine")
    agent = Agent(kprof, store, "-p", spawn("sleep", 600).pid, "--interval", "100ms",
                  "--max-size", "64K")
    assert recent.exists() and not old.exists() and not alone.parent.exists()
    wait_for(lambda: store.last_number > 24, "more recordings than fit")
    agent.stop()
    assert [store.number(file) for file in store.files] == \
        list(range(store.last_number - 15, store.last_number + 1))
    assert all(file.read_text() == "mine" for file in foreign)


@pytest.mark.parametrize("args, reason", [
    (["--label", "env"], "KEY=VALUE"),
    (["--label", "a-b=c"], "letters, digits"),
    (["--label", "process=x"], "kprof's own"),
    (["--listen", "0.0.0.0:0"], "--listen-token-file"),
    (["--listen", "7070x"], "expected a port"),
    (["--push", "http://127.0.0.1:1"], "must start with clickhouse"),
    (["--push", "clickhouse://me:hunter2@127.0.0.1:1/db"], "password_file"),
    (["--push", "clickhouse://127.0.0.1:1/a.b"], "letters, digits"),
    (["--push", "pyroscope://127.0.0.1:1", "--push", "pyroscope://127.0.0.1:1/"], "twice"),
    (["--push", "clickhouse://127.0.0.1:1+127.0.0.1:2?cluster=c",
      "--push", "clickhouse://127.0.0.1:2"], "twice"),
    (["--interval", "1m", "--max-age", "30s"], "longer than --interval"),
])
def test_bad_options_are_refused_before_anything_is_made(kprof, store, args, reason):
    result = kprof("agent", "--store", store, "-p", os.getpid(), *args, status=2)
    assert reason in result.stderr and "hunter2" not in result.stderr
    assert not store.path.exists()


def test_unpacked_dwarf_takes_no_room_that_the_store_may_need(kprof, spawn, tmp_path):
    """libc's, from libc6-dbg, would take several megabytes."""
    store = SmallDisk(spawn, tmp_path / "disk", "32m").store
    agent = Agent(kprof, store, "-p", spawn(build_workload("hot.c")).pid, *QUICK,
                  "--cache-dir", store.path.parent / "cache")
    agent.wait_for_more("samples_total", 3)
    disk = os.statvfs(store.path)
    nameless = (disk.f_blocks - disk.f_bfree) * disk.f_frsize - sum(
        file.stat().st_size for file in store.path.parent.glob("cache/**/*"))
    assert nameless < 2**20
    assert kprof("report", store).folded.count("__libc_start_call_main")


def test_a_full_disk_costs_the_oldest_recordings_or_is_counted(kprof, spawn, tmp_path):
    disk = SmallDisk(spawn, tmp_path / "disk", "1m")
    store = disk.store
    agent = Agent(kprof, store, "-p", spawn(build_workload("hot.c")).pid, *QUICK)
    agent.wait_for_more("store_written_recordings_total", 3)
    disk.fill()
    agent.wait_for_more("store_evicted_recordings_total", 2)
    agent.wait_for_more("store_written_recordings_total", 2)

    def has_failed():
        for file in store.files:
            file.unlink(missing_ok=True)
        disk.fill()
        return agent.request("/healthz")[0] == 503

    wait_for(has_failed, "a recording to find no room")
    assert agent.metric("store_failed_recordings_total") > 0
    agent.wait_for_more("store_failed_samples_total")
    disk.make_room()
    wait_for(lambda: agent.request("/healthz")[0] == 200, "the agent to recover")
    agent.wait_for_more("samples_total")
    failed, evicted = (agent.metric(f"store_{how}_recordings_total")
                       for how in ("failed", "evicted"))
    log = agent.stop().stderr
    assert log.count("No space left on device") == failed and "stored again" in log
    assert sum(map(int, re.findall(r"is full: evicted (\d+)", log))) == evicted
    result = kprof("report", store)
    assert result.folded.share("hot") > 0.8 and "damaged" not in result.stderr
