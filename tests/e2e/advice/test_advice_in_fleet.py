"""What the agent, its server and its stores tell an operator to do is provoked and followed."""

import re
import shlex

import pytest

from harness import Processes, build_workload, run, wait_for
from harness.advice import Advice, Case, host_shell
from harness.fleet import QUICK, Agent, start_cluster
from harness.fleet.agent import WITH_BRIEF_TARGET
from harness.unwind.stacks import build_shapes

BRIEFLY = shlex.join(WITH_BRIEF_TARGET)
AGENT = f"{BRIEFLY} kprof agent --store store"
# On a network with nothing but loopback.
ALONE = f"unshare -n sh -c 'busybox ip link set lo up; exec \"$@\"' sh {AGENT}"

CASES = [
    Case(Advice("ignoring {}: did you mean {}?"), f"export KPROF_STOR=mine; {AGENT}",
         f"export {{1}}=mine; {BRIEFLY} kprof agent; test -d mine"),
    Case(Advice("--cgroup and -a exclude each other: give one"), f"{AGENT} --cgroup any", AGENT),
    Case(Advice("there is a token, and --listen-without-token: give one"),
         f"{AGENT} --listen 0 --listen-token-file token --listen-without-token",
         f"{AGENT} --listen 0 --listen-token-file token",
         f"{AGENT} --listen 0 --listen-without-token"),
    Case(Advice("give --listen-token-file, {} or --listen-without-token"),
         f"{ALONE} --listen 0.0.0.0:0", "{again} --listen-token-file token",
         "export {0}=$(cat token); {again}", "{again} --listen-without-token"),
    Case(Advice("is binary or UTF-16: save it as UTF-8"),
         f"iconv -t UTF-16 token >wide; {AGENT} --listen 0 --listen-token-file wide",
         f"iconv -f UTF-16 -t UTF-8 wide >plain; {AGENT} --listen 0 --listen-token-file plain"),
    Case(Advice("use password_file=, token_file=, {} or {}"),
         f"{ALONE} --push pyroscope://me:secret@127.0.0.1:4040",
         f"{ALONE} --push 'pyroscope://me@127.0.0.1:4040?password_file=token'",
         f"{ALONE} --push 'pyroscope://127.0.0.1:4040?token_file=token'",
         f"export {{0}}=secret; {ALONE} --push pyroscope://me@127.0.0.1:4040",
         f"export {{1}}=secret; {ALONE} --push pyroscope://127.0.0.1:4040"),
    Case(Advice("crosses the network unencrypted: use {}+https://"),
         f"{ALONE} --push 'pyroscope://192.0.2.1:4040?token_file=token'",
         f"{ALONE} --push '{{0}}+https://192.0.2.1:4040?token_file=token'"),
    Case(Advice("give --store the directory itself"),
         f"mkdir real; ln -s real store; chown -h 65534 store; {AGENT}", f"{AGENT} --store real"),
    Case(Advice("run chmod o-w on it, or choose another --store"), f"mkdir -m 777 store; {AGENT}",
         f"{AGENT} --store other", f"chmod o-w store; {AGENT}"),
    Case(Advice("is a recording of the store: write to another file"),
         "kprof report both -o both/*/*-1.pb.zst", "kprof report both -o sum.pb.zst"),
    Case(Advice("for others, add --label {}={}"), "kprof report both",
         "kprof report both --label {0}={1} | grep waiting"),
]


@pytest.fixture
def idle(spawn):
    return "-p", spawn("sleep", 600).pid


@pytest.mark.parametrize("case", CASES, ids=repr)
def test_following_it_ends_the_complaint(kprof, store, case):
    (kprof.folder / "token").write_text("a token of this test's own\n")
    store.path = kprof.folder / "both"
    store.add([({"process": "shop"}, ["working"], 1)])
    store.add([({"process": "shop"}, ["waiting"], 1)], kind="wall")
    kprof.env["no_proxy"] = "*"
    case.check(host_shell(kprof))


def test_second_agent_runs_with_a_store_of_its_own(kprof, store, idle):
    Agent(kprof, store, *idle)
    Advice("give this one its own with --store").taken_from(
        kprof("agent", "--store", store, *idle, status=1).stderr)
    Agent(kprof, "second", *idle).stop()


def test_agent_s_page_advises_by_the_agent_s_options(kprof, spawn):
    target = spawn(build_shapes(), 600, "vast")

    def page(mode):
        agent = Agent(kprof, mode, "-p", target.pid, *QUICK, "--unwind", mode)
        wait_for(lambda: b"too large to copy" in agent.request("/api/profile")[1], "a cut stack")
        return agent.api("profile", format="html").decode()

    advice = Advice("record without --unwind copy")
    assert advice.is_in(page("copy")) and not advice.is_in(page("auto"))


def test_paths_that_are_offered_exist(kprof, store, idle):
    store.add([({}, ["main"], 1)])
    agent = Agent(kprof, store, *idle)
    paths = re.findall(r"/[\w/]*", agent.request("/nothing")[1].decode())
    assert paths == ["/", "/api/range", "/api/series", "/api/labels", "/api/hosts", "/api/profile",
                     "/api/diff", "/debug/pprof/profile", "/healthz", "/metrics"]
    for path in paths:
        assert agent.request(path + "?seconds=1" * ("pprof" in path))[0] == 200


def test_refused_user_gets_in_as_told(kprof, store, idle):
    def ask(agent, *options, user=65534):
        return run("setpriv", f"--reuid={user}", f"--regid={user}", "--clear-groups", "curl", "-s",
                   "--noproxy", "*", "-w", "status %{http_code}", *options,
                   f"http://127.0.0.1:{agent.port}/").stdout

    agent = Agent(kprof, store, *idle, env={"SUDO_UID": "1234", "SUDO_GID": "1234"})
    Advice("ask as root, as the user who started kprof or as a member of the store's group,"
           " or start "
           "kprof with --listen-token-file").taken_from(ask(agent))
    assert ask(agent, user=0).endswith("status 200")
    assert ask(agent, user=1234).endswith("status 200")
    run("sh", "-c", 'chgrp "$(id -g nobody)" "$0" && chmod g+rx "$0"', store)
    assert ask(agent).endswith("status 200")
    agent.stop()

    (kprof.folder / "token").write_text("sesame-sesame-sesame")
    agent = Agent(kprof, "second", *idle, "--listen-token-file", "token")
    Advice("show the token, as a bearer token or a password").taken_from(ask(agent))
    assert ask(agent, "--oauth2-bearer", "sesame-sesame-sesame").endswith("status 200")
    assert ask(agent, "--user", "any:sesame-sesame-sesame").endswith("status 200")


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Processes() as processes:
        yield start_cluster(processes.start, tmp_path_factory.mktemp("server"), shards=1)[0]


def test_clickhouse_s_complaints_end_as_told(kprof, spawn, store, server, idle):
    Advice("push to it with kprof agent first").taken_from(
        kprof("report", server.url("one"), status=1).stderr)
    target = spawn(build_workload("hot.c"))
    agent = Agent(kprof, store, "-p", target.pid, *QUICK, "--push", server.url("one"))
    wait_for(lambda: "main;hot" in kprof("report", server.url("one"), status=None).stdout)
    agent.stop()
    target.kill()

    lines_only = kprof("annotate", "hot", server.url("one"))
    Advice("for instructions, use the host's own store").taken_from(lines_only.stderr)
    assert "INSTRUCTION" not in lines_only.stdout
    assert "INSTRUCTION" in kprof("annotate", "hot", store).stdout

    agent = Agent(kprof, store, *idle, "--push", server.url("one", "?cluster=fleet&tenant=new"))
    wait_for(lambda: Advice("was made without cluster=: name a new one").is_in(agent.stderr))
    agent.stop()
    agent = Agent(kprof, store, *idle, "--push", server.url("two", "?cluster=fleet"))
    agent.wait_until_pushed()
    assert "cluster=" not in agent.stop().stderr and kprof("report", server.url("two")).folded.total


@pytest.mark.parametrize("retention", ["30d", "off"])
def test_database_without_a_retention_gets_one_from_a_url(kprof, store, server, idle, retention):
    def push(parameters=""):
        store.add([({"process": "shop"}, ["work"], 1)])
        agent = Agent(kprof, store, *idle, "-v", "--push", server.url(database, parameters))
        agent.wait_until_pushed()
        wait_for(lambda: re.search("(no|beyond its) retention", agent.stderr), "the expiry")
        return agent.stop().stderr

    database, advice = f"kept_{retention}", Advice(
        "add retention=30d, or retention=off, to one agent's URL")
    push()
    server.sql(f"TRUNCATE TABLE {database}.retention")
    advice.taken_from(push())
    assert not advice.is_in(push(f"?retention={retention}") + push())
