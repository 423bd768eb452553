"""javac and a Spring service, with no flag, and beside async-profiler. Figures show with -rP."""

import math
import re
from collections import Counter

from harness import Folded
from harness.runtimes.java import JAVA_FRAME
from harness.runtimes.java_programs import async_profiler, javac_on_itself, spring_service


def check_whole_and_named(folded):
    whole = 1 - folded.share("[truncated]")
    named, unnamed = (sum(count * sum(map(bool, map(pattern.search, stack)))
                          for stack, count in folded.stacks.items())
                      for pattern in (JAVA_FRAME, re.compile(r"_\[j\]$")))
    print(f"{folded.total} samples, {whole:.2%} whole, {named / (named + unnamed):.3%} named")
    assert whole >= 0.99 and named >= 0.99 * (named + unnamed)


def innermost_methods(folded, method_of):
    """How often each Java method is the last of a stack. Lambdas' own classes are passed over."""
    counts = Counter()
    for stack, count in folded.stacks.items():
        methods = [name for name in map(method_of, stack) if name and "$$Lambda" not in name]
        if methods:
            counts[methods[-1]] += count
    return counts


def kprofs_method(frame):
    return JAVA_FRAME.search(frame) and frame.partition(" (")[0]


def peers_method(frame):
    return re.search(r"_\[[01ij]\]$", frame) and frame.rpartition("_[")[0].replace("/", ".")


def test_java_compiler_is_whole_and_named(kprof, tmp_path):
    command = javac_on_itself(tmp_path)
    check_whole_and_named(kprof.record("-F", 199, "-U", "--", *command, timeout=900).folded)


def test_java_service_under_load_is_whole_and_named(kprof, spawn, tmp_path):
    service, load = spring_service(tmp_path)
    target = spawn(*service, ready="ready")
    spawn(*load)
    folded = kprof.record_pid(target.pid, "-F", 199, "-U", "--threads", cpu_seconds=8).folded
    check_whole_and_named(folded)
    assert folded.count(re.compile(r"^http-nio-127\.0\.0\.1-\d+-exec-\d+/"),
                        "shop.Shop.items (Shop.java)")


def test_java_shares_are_async_profilers(kprof, tmp_path):
    """Both watch one run, since that profiler has the JVM keep more scopes."""
    java, *args = javac_on_itself(tmp_path)
    peer = async_profiler(tmp_path, f"start,event=cpu,interval=2300us,ann,"
                          f"file={tmp_path}/peer.collapsed")
    result = kprof.record("-F", 499, "-U", "--", java, peer, *args, timeout=900)
    ours = innermost_methods(result.folded, kprofs_method)
    theirs = innermost_methods(Folded((tmp_path / "peer.collapsed").read_text()), peers_method)
    del ours["java.lang.Shutdown.halt0"]  # in which the peer has stopped, and writes its file
    errors = []
    for name, _ in (ours + theirs).most_common(20):
        a, b = ours[name] / ours.total(), theirs[name] / theirs.total()
        errors.append(abs(a - b) / math.sqrt(a / ours.total() + b / theirs.total()))
        print(f"{a:6.2%} {b:6.2%} {errors[-1]:4.1f} sigma  {name}")
    assert max(errors) < 4
