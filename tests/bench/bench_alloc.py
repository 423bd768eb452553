"""--alloc on a loaded redis-server, beside heaptrack and bpftrace; --leaks at 10^7 blocks."""

import signal

from harness.allocators import UNLIMITED, build_with, private_env, private_libraries
from harness.redis import Redis

REQUESTS = 4_000_000
SLOW_REQUESTS = 150_000  # under a tool that sees every call
FUNCTIONS = {"malloc": "arg0", "calloc": "arg0 * arg1", "realloc": "arg1"}


def bytes_per_request(result, requests):
    return result.folded.total / requests


def redis(bench):
    server = Redis(bench.spawn, bench.folder)
    tracked = Redis(bench.spawn, bench.folder, prefix=("heaptrack", "-o", "redis"))
    pid = server.process.pid
    for each in server, tracked:
        each.load(SLOW_REQUESTS)

    def profiled(requests=REQUESTS, *options):
        running = bench.kprof.start_record("-p", pid, "--alloc", *options)
        rate = server.load(requests)
        result = running.stop()
        return {"rate": rate, "bytes": bytes_per_request(result, requests), **result.stats}

    def traced():
        script = "".join(f"uprobe:{private_libraries()}/libjemalloc.so.2:{function} "
                         f"{{ @[ustack] = sum({size}); }} " for function, size in FUNCTIONS.items())
        script += 'interval:ms:100 { if (!@said) { @said = 1; print("ready"); } }'
        tracer = bench.spawn("bpftrace", "-B", "none", "-p", pid, "-e", script, ready="ready")
        rate = server.load(SLOW_REQUESTS)
        tracer.send_signal(signal.SIGKILL)
        tracer.wait()
        return rate

    alone, ours, heaptrack, bpftrace = bench.alternate(
        lambda: server.load(REQUESTS), profiled, lambda: tracked.load(SLOW_REQUESTS), traced,
        warm_up=False)
    exact = profiled(SLOW_REQUESTS * 3, *UNLIMITED)
    bench.ratio("redis: a request under --alloc", 1 / ours.rate, "not profiled", 1 / alone, "s",
                at_most=1.1)
    bench.ratio("redis: a request under --alloc", 1 / ours.rate, "heaptrack", 1 / heaptrack, "s")
    bench.ratio("redis: a request under --alloc", 1 / ours.rate, "bpftrace", 1 / bpftrace, "s")
    bench.value("redis: slowdown that the summary tells",
                ours.probe_delay_seconds / (ours.seconds - ours.probe_delay_seconds) * 100, "%")
    bench.value("redis: time with probes off", ours.probe_off_seconds / ours.seconds * 100, "%")
    bench.ratio("redis: bytes of a request, scaled", ours.bytes, "every call", exact["bytes"], "B")
    for each in server, tracked:
        each.stop()


def live_blocks(bench):
    program = build_with("glibc", "heap/steady.c")

    def record(blocks):
        return bench.kprof.record("--leaks", *UNLIMITED, "--", program, blocks, 0, "keep",
                                  env=private_env())

    few, many = record(1_000_000), record(10_000_000)
    bench.ratio("--leaks: peak RSS at 10^7 live blocks", many.stats["peak_rss_bytes"], "at 10^6",
                few.stats["peak_rss_bytes"], "B", at_most=1.2)
    bench.ratio("--leaks: bytes of 10^7 blocks", many.folded.count("allocates"), "the truth", 1e9,
                "B", at_least=0.9, at_most=1.1)


def run(bench):
    redis(bench)
    live_blocks(bench)
