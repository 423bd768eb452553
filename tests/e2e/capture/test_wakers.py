"""--wakers. Each test makes both the waiter and its waker."""

import os
import re
import shutil
from pathlib import Path

import pytest
from pytest import approx

from harness import KPROF, WORKLOADS, Folded, build_workload, run, wait_for
from harness.advice import Advice
from harness.causes import parse_stats
from harness.kprof import REAL_TIME
from harness.runtimes.java import Jdk
from harness.wakers import check_relay, wakers_of

WAKERS = ("--off-cpu", "--wakers", "--no-inline")
FAVOURED = ("nice", "-n", "-15")
ONE_CPU = ("taskset", "-c", max(os.sched_getaffinity(0)))
# Neither of relay's threads preempts the other, so each request is a wait. Nor does the rest of the
# host, which would come mostly between two answers, where relay does not time itself.
IN_TURNS = ("chrt", "--fifo", 1, *ONE_CPU)
PYTHON = "/usr/bin/python3"
HOLDERS = {
    "c": (lambda: [build_workload("waits/holders.c")], "_start"),
    "java": (lambda: Jdk.debian().command("Holders", "lock"), "Holders.main (Holders.java)"),
    "java_monitor": (lambda: Jdk.debian().command("Holders", "monitor"),
                     "Holders.main (Holders.java)"),
    "python": (lambda: [PYTHON, WORKLOADS / "waits/holders.py"], "<module> (holders.py)"),
}


def named(function):
    return re.compile(rf"\b{function}\b")


@pytest.mark.parametrize("language", HOLDERS)
def test_holders_of_a_lock_are_blamed_75_to_25(kprof, language):
    command, root = HOLDERS[language]
    result = kprof.record(*WAKERS, "-o", "-", "-o", "run.pb.zst", "--", *REAL_TIME,
                          *command(), 15)
    wakers = wakers_of(result.folded, named("contend"))
    assert wakers.share(root, named("hold_long")) == approx(0.75, abs=0.05)
    assert wakers.share(root, named("hold_briefly")) == approx(0.25, abs=0.05)
    assert result.stats["samples"] + result.stats["lost"] == result.stats["taken"]
    assert not [frame for frame in result.folded.frames if "bpf_" in frame or "traceiter" in frame]
    assert "cannot be seen" not in result.stderr

    table = kprof("report", "-f", "table", "--focus", r"\bcontend\b", "--ignore", "JIT|Compile",
                  "run.pb.zst").stdout
    rows = table.partition("WOKEN BY")[2].splitlines()[1:3]
    assert [re.findall(r"hold_[lb]\w+", row) for row in rows] == [["hold_long"], ["hold_briefly"]]


def test_a_wait_for_the_gil_is_blamed_on_its_holder_and_not_on_the_timeouts(kprof):
    script = ("import threading, time\n"
              "def hog():\n while True: pass\n"
              "def nap():\n for _ in range(40): time.sleep(0.001)\n"
              "threading.Thread(target=hog, daemon=True).start(); nap()")
    folded = kprof.record(*WAKERS, "--", *FAVOURED, *ONE_CPU, PYTHON, "-Sc", script).folded
    assert wakers_of(folded, named("nap"), "[waiting for GIL]").share(named("hog")) > 0.6


def test_a_holder_that_gives_up_the_gil_as_the_waiter_blocks_is_known(kprof):
    """On a CPU of its own, the holder answers before the waiter has left the other one."""
    cpus = os.sched_getaffinity(0)
    script = ("import os, threading, time\n"
              f"def hog():\n os.sched_setaffinity(0, [{min(cpus)}])\n while True: pass\n"
              f"def nap():\n os.sched_setaffinity(0, [{max(cpus)}])\n"
              " for _ in range(60): time.sleep(0.001)\n"
              "threading.Thread(target=hog, daemon=True).start(); nap()")
    folded = kprof.record(*WAKERS, "--", *REAL_TIME, PYTHON, "-Sc", script).folded
    wakers = wakers_of(folded, named("nap"), "[waiting for GIL]")
    assert wakers.count("[woken by unknown]") < wakers.count(named("hog")) / 5


def test_a_timer_is_an_interrupt_and_not_the_thread_that_it_lands_on(kprof):
    script = f"{build_workload('hot.c')} 100 >/dev/null & sleep 0.2; sleep 0.2; kill $!"
    folded = kprof.record(*WAKERS, "--", *ONE_CPU, "sh", "-c", script).folded
    wakers = wakers_of(folded, "sleep", re.compile("nanosleep"))
    assert wakers.share("[woken by interrupt]", "hrtimer_wakeup_[k]") == 1
    for stack in wakers.stacks:
        assert re.match(r"asm_|el[01][th]_|fred_", stack[1])
        assert all(frame.endswith("_[k]") for frame in stack[1:])


def test_a_sender_on_loopback_is_the_waker_although_a_softirq_delivers(kprof):
    result = kprof.record(*WAKERS, "--", *FAVOURED, *ONE_CPU, build_workload("waits/relay.c"),
                          0.3, 1000, 0, env={"TCP": "1"})
    assert wakers_of(result.folded, "ask").share("[woken by relay]", "serve", "net_rx_action_[k]") \
        > 0.9


def test_frequent_waits_are_sampled_and_a_costly_waker_keeps_its_share(kprof):
    result = kprof.record(*WAKERS, "--", *IN_TURNS, build_workload("waits/relay.c"), 1.5, 20, 200)
    check_relay(result, margin=0.12)
    assert result.stats["samples"] < result.stats["switches"] / 2


def test_rare_stalls_among_frequent_waits_are_not_left_to_chance(kprof):
    result = kprof.record(*WAKERS, "--", *IN_TURNS, build_workload("waits/relay.c"), 0.7, 10, 0,
                          env={"STALL": "2000"})
    stalled_us = int(re.search(r"time answer_slow (\d+)", result.stderr)[1])
    assert wakers_of(result.folded, "ask").count("answer_slow") == approx(stalled_us, rel=0.2)


@pytest.fixture
def fifo(public_dir):
    os.mkfifo(public_dir / "fifo")
    (public_dir / "fifo").chmod(0o666)
    return public_dir / "fifo"


def reader_of(spawn, fifo, *prefix):
    reader = spawn(*prefix, "sh", "-c", f"exec cat <>{fifo} >/dev/null")
    wait_for(lambda: "pipe" in Path(f"/proc/{reader.pid}/wchan").read_text(), "the reader to wait")
    return reader


SCRIPTS = {
    "python3": ("-c", "import os, time\ndef tick(): os.write(1, b'.')\n"
                      "while True: tick(); time.sleep(0.01)"),
    "ruby": ("--disable-gems", "-e",
             "def tick() = $stdout.syswrite('.'); loop { tick; sleep 0.01 }"),
    "perl": ("-e", "sub tick { syswrite STDOUT, '.' } "
                   "tick(), select undef, undef, undef, .01 while 1"),
    "php": ("-n", "-r", "function tick() { echo '.'; } for (;;) { tick(); usleep(10000); }"),
    "node": ("-e", "setInterval(function tick() { fs.writeSync(1, '.') }, 10)"),
}


@pytest.mark.parametrize("program", SCRIPTS)
def test_a_script_outside_the_target_is_a_named_waker(kprof, spawn, fifo, program):
    reader = reader_of(spawn, fifo)
    running = kprof.start_record(*WAKERS, "-p", reader.pid)
    spawn("sh", "-c", f'exec "$@" >{fifo}', "-", f"/usr/bin/{program}", *SCRIPTS[program])

    def reads():
        return int(re.search(r"syscr: (\d+)", Path(f"/proc/{reader.pid}/io").read_text())[1])

    running.wait_for_interpreter()
    enough = reads() + 50
    wait_for(lambda: reads() > enough, "the ticks")
    wakers = wakers_of(running.stop().folded, "cat").through(named("tick"))
    assert wakers.total > 50_000
    assert wakers.share(f"[woken by {program}]", "_start") == 1


def test_a_brief_process_outside_the_target_has_a_whole_stack(kprof, spawn, fifo):
    running = kprof.start_record(*WAKERS, "-p", reader_of(spawn, fifo).pid)
    run("sh", "-c", f"sleep 0.3; exec /bin/echo >{fifo}")
    wakers = wakers_of(running.stop().folded, "cat").through("[woken by echo]")
    assert wakers.share(re.compile("__libc_start_main"), re.compile("pipe_write")) == 1


def test_only_a_user_who_could_profile_a_waker_sees_its_stack(spawn, public_dir, fifo):
    as_nobody = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
    program, ticker = (shutil.copy(path, public_dir)
                       for path in (KPROF, build_workload("waits/ticker.c")))
    reader = reader_of(spawn, fifo, *as_nobody)
    os.chown(public_dir, 65534, 65534)

    def record(more=""):
        names = f"+bpf,+perfmon{more}"
        done = run(*as_nobody, f"--inh-caps={names}", f"--ambient-caps={names}", program, *WAKERS,
                   "-p", reader.pid, "-d", 0.3, "--stats", "stats", cwd=public_dir,
                   env={"HOME": str(public_dir)})
        return (wakers_of(Folded(done.stdout), "cat").through("[woken by ticker]"), done.stderr,
                parse_stats((public_dir / "stats").read_text()))

    roots = spawn(ticker, fifo, ready="ready")
    wakers, told, stats = record(",+syslog")
    assert set(wakers.stacks) == {("[woken by ticker]", "[truncated]")}
    assert stats["causes"]["waker_withheld"]
    Advice("run kprof as root, or with CAP_SYS_PTRACE and CAP_DAC_READ_SEARCH").taken_from(told)
    assert record(",+sys_ptrace,+dac_read_search")[0].share("_start", "main", "tick") == 1
    roots.kill()
    roots.wait()
    spawn(*as_nobody, ticker, fifo, ready="ready")
    assert record()[0].share("_start", "main", "tick") == 1


def test_a_wait_that_outlasts_the_run_is_marked(kprof, spawn, fifo):
    result = kprof.record(*WAKERS, "-p", reader_of(spawn, fifo).pid, "-d", 0.1)
    assert result.folded.self_share("[not woken yet]") == 1


def test_wakers_need_waits(kprof):
    Advice("add --wall or --off-cpu").taken_from(kprof("--wakers", "--", "true", status=2).stderr)
    kprof("--wakers", "--wall", "--", "true")


@pytest.mark.parametrize("kind, command", [
    ("parked goroutines", lambda: [build_workload("waits/napper.go")]),
    ("suspended asyncio tasks",
     lambda: [PYTHON, "-c", "import asyncio; asyncio.run(asyncio.sleep(0.3))"]),
], ids=["go", "asyncio"])
def test_the_summary_tells_what_a_runtime_parks_unseen(kprof, kind, command):
    assert f"{kind} cannot be seen" in kprof.record("--wall", "--", *command()).stderr
