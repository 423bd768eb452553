"""What --resident costs redis-server while it fills with keys, and what it adds to a page fault."""

from pathlib import Path

from harness import build_workload, free_port, port_is_open, run as run_program, wait_for

REQUESTS = 300000
TURNS = 5  # of each kind in one round, since the target is smaller than one turn's noise
PAGES = 100000


def cpu_s(pid):
    return sum(int(path.read_text().split()[0])
               for path in Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1e9


def fill_redis(bench, is_profiled):
    """A new server each time, so that its memory grows throughout. Gives its CPU time."""
    port = free_port()
    server = bench.spawn("redis-server", "--bind", "127.0.0.1", "--port", port, "--save", "",
                         "--logfile", "/dev/null", cwd=bench.folder)
    wait_for(lambda: port_is_open(port), "redis-server")
    kprof = is_profiled and bench.kprof.start_record("-p", server.pid, "--resident", "--no-inline")
    before = cpu_s(server.pid)
    run_program("redis-benchmark", "-h", "127.0.0.1", "-p", port, "-t", "set", "-r", 10**9,
                "-d", 100, "-P", 16, "-n", REQUESTS, "-q")
    took = cpu_s(server.pid) - before
    grown = kprof.stop().folded.total if kprof else 0
    server.kill()
    server.wait()
    return took, grown


def redis_round(bench):
    turns = [(fill_redis(bench, True), fill_redis(bench, False)) for _ in range(TURNS)]
    return {"ours": min(ours for (ours, _), _ in turns) / REQUESTS,
            "alone": min(alone for _, (alone, _) in turns) / REQUESTS,
            "rate": turns[0][0][1] / turns[0][0][0]}


def fault_s(bench, idle_pid=None):
    kprof = idle_pid and bench.kprof.start_record("-p", idle_pid, "--resident")
    took = bench.measure(build_workload("touch_pages.c"), PAGES).cpu_s
    if kprof:
        kprof.stop()
    return took / PAGES


def run(bench):
    redis, = bench.alternate(lambda: redis_round(bench), warm_up=False)
    bench.ratio("redis-server: CPU for a request", redis.ours, "not profiled", redis.alone, "s",
                at_most=1.01)
    bench.value("redis-server: growth for a second of CPU", redis.rate, "B")
    idle = bench.spawn("sleep", 600)
    ours, alone = bench.alternate(lambda: fault_s(bench, idle.pid), lambda: fault_s(bench))
    bench.ratio("a page fault outside the target", ours, "not profiled", alone, "s")
