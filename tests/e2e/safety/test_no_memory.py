"""Whole commands with their Nth allocation failing. The unit tests do this for single modules.

Each run takes a process, so N is tried at even steps. ALLOCATION_RUNS=9999 tries more.
"""

import os
import re
import signal

import pytest

from harness import Kprof, build_workload, wait_for
from harness.fleet import Pyroscope


def each_failure(kprof, *args, runs, run=None, must_survive=True):
    """Yields what the command does with all its memory, and then with one allocation failing.

    Runs that fail are checked here. With `must_survive`, some run must also get over the failure.
    """
    env = {"LD_PRELOAD": str(build_workload("hostile/fail_alloc.c", "-shared", "-fPIC"))}
    run = run or kprof.run
    yield run(*args, env={**env, "COUNT_ALLOCS": "count"}, status=0)
    count = int((kprof.folder / "count").read_text())
    step = max(1, count // int(os.environ.get("ALLOCATION_RUNS", runs)))
    refusals = survivals = 0
    for nth in range(1, count + 1, step):
        result = run(*args, env={**env, "FAIL_ALLOC": str(nth)}, status=None)
        result.nth = nth
        if result.status:
            last_line = result.stderr.rstrip("\n").rpartition("\n")[2]
            assert result.status == 1 and re.match("kprof: .*memory", last_line), (nth, result)
            refusals += 1
        else:
            survivals += 1
            yield result
    assert refusals and (survivals or not must_survive), (refusals, survivals)


def static_program():
    """With the C library's debug file, each run would take several times as long."""
    return build_workload("names/inlined.c", "-static")


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    kprof = Kprof(tmp_path_factory.mktemp("recording"))
    kprof("-U", "-o", "run.pb.zst", "--", static_program(), 0.05)
    return kprof.folder / "run.pb.zst"


def outputs(kprof, recording, command, **options):
    """Standard output with all memory, and a list of the others."""
    words = [{"RUN": recording, "PROGRAM": static_program()}.get(word, word)
             for word in command.split()]
    whole, *others = (result.stdout for result in each_failure(kprof, *words, runs=30, **options))
    return whole, others


@pytest.mark.parametrize("command", ["report RUN RUN --lines --focus hot --group-by process",
                                     "diff RUN RUN -f table", "cache add --for RUN"])
def test_command_says_that_memory_ran_out_or_gives_the_same(kprof, recording, command):
    whole, others = outputs(kprof, recording, command, must_survive=False)
    assert set(others) <= {whole}


@pytest.mark.parametrize("command", ["annotate hot RUN", "symbolize --elf PROGRAM --name hot"])
def test_command_says_that_memory_ran_out_or_only_leaves_detail_out(kprof, recording, command):
    whole, others = outputs(kprof, recording, command)
    assert "hot" in whole
    for other in others:
        assert "hot" in other
        assert all(word in whole for word in other.split() if re.search(r"hot|\.c:", word)), other


def test_record_says_that_memory_ran_out_or_invents_no_frame(kprof, spawn):
    target = spawn(build_workload("hot.c"), ready="ready")
    checked = 0
    for result in each_failure(kprof, "-p", target.pid, "-F", 999, "-d", "0.2", "-U", runs=15):
        in_hot = result.folded.ending("hot")
        checked += bool(in_hot.total)
        for stack in in_hot.stacks:
            assert stack[-2] in ("main", "[truncated]") or stack[-2].startswith("[hot+"), result.nth
    assert checked > 1, "no run that lacked memory had a stack to check"


def test_agent_says_that_memory_ran_out_or_goes_on_pushing(kprof, spawn):
    target = spawn(build_workload("hot.c"), ready="ready")

    def run_until_a_push(*args, env, status):
        pushes = len(server.taken)
        running = kprof.start(*args, "--store", f"store-{env.get('FAIL_ALLOC')}", env=env)
        wait_for(lambda: len(server.taken) > pushes or running.process.poll() is not None, "a push")
        return running.stop(signal.SIGTERM, status)

    with Pyroscope() as server:
        words = f"agent -p {target.pid} -F 999 --interval 100ms --listen 0 --push {server.url}"
        assert len(list(each_failure(kprof, *words.split(), runs=10, run=run_until_a_push))) > 1
    assert not server.refusals
