"""Targets as people know them: a program, a unit or a container."""

import secrets
import shutil

import pytest

from harness import build_workload, run, wait_for_cpu
from harness.advice import Advice
from harness.fleet import Agent

# Docker's files are put in place for kprof alone.
WITH_DOCKER = ["unshare", "-m", "sh", "-c", 'mount --bind "$0" /var/lib && exec "$@"']


def copy_of_hot(folder, name):
    return shutil.copy(build_workload("hot.c"), folder / name)


def record_while(kprof, process, *target, **options):
    running = kprof.start_record("-F", 499, *target, **options)
    wait_for_cpu(process.pid, 0.06)
    return running.stop().folded


@pytest.fixture
def word():
    """It names nothing else on the host."""
    return "k" + secrets.token_hex(4)


def test_name_takes_the_program_s_processes_now_and_later(kprof, spawn, tmp_path, word):
    program = copy_of_hot(tmp_path, word)
    earlier = spawn(program, ready="ready")
    spawn(copy_of_hot(tmp_path, word + "x"), ready="ready")
    (tmp_path / "alias").symlink_to(program)
    running = kprof.start_record("--name", word, "-F", 499, "--pids")
    wait_for_cpu(earlier.pid, 0.1)
    run(program, 0.1)
    run(tmp_path / "alias", 0.1)
    roots = {stack[0] for stack in running.stop().folded.through("_start", "main", "hot").stacks}
    assert sorted(root.split("/")[0] for root in roots) == ["alias", word, word]


def test_pid_that_is_a_name_suggests_name(kprof, spawn, tmp_path, word):
    process = spawn(copy_of_hot(tmp_path, word), ready="ready")
    name, = Advice("for a program, use --name {}").taken_from(kprof("-p", word, status=2).stderr)
    assert record_while(kprof, process, "--name", name).share(word, "main", "hot") > 0.8
    assert "no process of that name ran" in kprof("--name", word + "y", "-d", 0.05).stderr


@pytest.mark.parametrize("suffix", ["", ".service"])
def test_unit_is_the_host_s_before_a_user_s(kprof, spawn, cgroup, tmp_path, word, suffix):
    hosts, _ = (
        spawn(*cgroup.child(f"{place}/{word}.service/part").command(copy_of_hot(tmp_path, name)),
              ready="ready")
        for name, place in [("hosts", "system.slice"), ("users", "user@7.service/app.slice")])
    assert record_while(kprof, hosts, "--unit", word + suffix).share("hosts") == 1
    cgroup.child(f"docker-{'c' * 64}.scope/{word[:-1]}.service")
    assert "no running unit is called" in kprof("--unit", word[:-1], status=1).stderr


def test_container_is_found_by_name_or_by_the_start_of_its_id(kprof, spawn, cgroup, store, tmp_path,
                                                              word):
    start = secrets.token_hex(6)
    ids = {"first": start + "a" * 52, "second": start + "b" * 52}
    first, second = (
        spawn(*cgroup.child(f"docker-{number}.scope").command(copy_of_hot(tmp_path, name)),
              ready="ready") for name, number in ids.items())
    files = tmp_path / "node/var/lib/docker/containers" / ids["second"]
    files.mkdir(parents=True)
    (files / "config.v2.json").write_text(f'{{"Name":"/{word}"}}')

    assert record_while(kprof, first, "--container", start + "a").share("first") == 1
    assert record_while(kprof, second, "--container", word,
                        prefix=[*WITH_DOCKER, tmp_path / "node/var/lib"]).share("second") == 1
    path, = Advice("give --cgroup one of {}").taken_from(
        kprof("--container", start, status=1).stderr)
    inside = first if ids["first"] in path else second
    assert record_while(kprof, inside, "--cgroup", path.rstrip(",")).share("main", "hot") > 0.8

    agent = Agent(kprof, store, "--container", word, "--node-root", tmp_path / "node", "-F", 499)
    wait_for_cpu(second.pid, 0.06)
    agent.stop()
    assert kprof("report", store, "--group-by", "service_name").folded.share(
        f"service_name={word}", "second") == 1
