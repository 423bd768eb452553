"""Each release of HotSpot from conda-forge, with each collector. $KPROF_JAVAS picks others."""

import os
import re

import pytest
from harness.runtimes.java import (MIXED, Jdk, check_levels, check_parked, check_timers,
                                   check_unloading)

RELEASES = [int(word) for word in os.environ.get("KPROF_JAVAS", "8 11 17 21 25").split()]
EXPERIMENTAL = "-XX:+UnlockExperimentalVMOptions"
# Each with the first release that has it.
HEAPS = {
    "serial": (8, ["-XX:+UseSerialGC"]),
    "parallel, wide pointers": (8, ["-XX:+UseParallelGC", "-XX:-UseCompressedOops",
                                    "-XX:-UseCompressedClassPointers"]),
    "g1, no archive": (8, ["-XX:+UseG1GC", "-Xshare:off", "-XX:HeapBaseMinAddress=64g"]),
    "z": (11, [EXPERIMENTAL, "-XX:+UseZGC"]),
    "shenandoah": (17, ["-XX:+UseShenandoahGC"]),
    "compact headers": (25, ["-XX:+UseCompactObjectHeaders"]),
}
each_release = pytest.mark.parametrize("release", RELEASES)
each_heap = pytest.mark.parametrize("release, flags", [
    pytest.param(release, ["-Xmx128m", *flags], id=f"{release}, {name}")
    for release in RELEASES for name, (first, flags) in HEAPS.items() if release >= first])


def jdk(release):
    return Jdk.debian() if release == 17 else Jdk.conda(release)


@each_heap
def test_java_threads_that_are_parked_match_jstack(kprof, spawn, release, flags):
    check_parked(kprof, spawn, jdk(release), *flags)


@each_heap
def test_java_skips_no_frame_under_any_collector(kprof, release, flags):
    command = jdk(release).command(*flags, "Calls", "levels", 0.8)
    check_levels(kprof.record("-F", 999, "-U", "--", *command).folded)


@each_release
@pytest.mark.parametrize("flags", [["-Xint"], ["-XX:TieredStopAtLevel=3"], MIXED,
                                   ["-XX:+PreserveFramePointer", *MIXED]],
                         ids=["interpreted", "c1", "mixed", "frame pointers"])
def test_java_skips_no_frame_in_any_tier(kprof, release, flags):
    command = jdk(release).command(*flags, "Calls", "levels", 0.8)
    whole = check_levels(kprof.record("-F", 999, "-U", "--", *command).folded)
    assert not whole.count(re.compile("^StubRoutines"))
    assert "-XX:TieredStopAtLevel=3" not in flags or whole.count(re.compile(r"copy.* \(stub\)"))


@each_release
def test_java_shares_are_those_of_the_programs_timers(kprof, release):
    assert check_timers(kprof, jdk(release), 2) < 0.03


@each_release
@pytest.mark.parametrize("flags", [["-Xint"], ["-Xbatch"]], ids=["interpreted", "compiled"])
def test_java_class_that_is_unloaded_never_lends_its_name(kprof, release, flags):
    check_unloading(kprof, jdk(release), 1, *flags)


@pytest.mark.parametrize("release", [release for release in RELEASES if release >= 21])
def test_java_virtual_thread_has_its_mounted_frames_on_its_carrier(kprof, release):
    command = jdk(release).command("Calls", "virtual", 4)
    folded = kprof.record("-F", 499, "-U", "--", *command).folded
    whole = check_levels(folded, "jdk.internal.vm.Continuation.run (Continuation.java)", first=1)
    assert whole.count(re.compile(r"ForkJoinWorkerThread\.run "), "[unmounted frames]")
    # Frames that are still in the Java heap are marked, never just missing.
    assert {stack.count("Calls.yieldAndWork (Calls.java)") for stack in whole.stacks
            if "[unmounted frames]" not in stack} <= {51}
