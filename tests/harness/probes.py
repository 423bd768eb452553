"""Checks of --resident and of probes, shared by the tests on the host and in the VM."""

import re

from pytest import approx

MIB = 1 << 20


def assert_growth_agrees_with_proc(folded, printed, margin_bytes):
    """`printed` is what probes/grow.c read from its page tables."""
    grown = {name: int(size) for name, size in re.findall(r"^(\w+_pages) (-?\d+)$", printed, re.M)}
    assert len(grown) == 10 and grown["small_pages"] > 8 * margin_bytes
    assert {name: folded.count(name) for name in grown} == approx(grown, abs=margin_bytes)


def assert_steps_are_exact(folded, count, *leaf):
    """For `probes/calls.c COUNT`. `leaf` follows step() at the end of each stack."""
    assert folded.ending("main", "thrice", "step", *leaf).count("_start") == 3 * count, folded
    assert folded.ending("main", "once", "step", *leaf).count("_start") == count, folded


def assert_only_slow_naps(folded, printed, *leaf):
    """For `probes/calls.c COUNT naps`, with a threshold under its 100 ms."""
    took_us = int(re.search(r"^slow (\d+)$", printed, re.M)[1])
    # From 2.41, glibc makes the call in a function of its own, below the wrapper.
    naps_us = sum(folded.ending(*leaf, *below).count("_start", "main", "slow", "nap")
                  for below in ([], ["__internal_syscall_cancel"]))
    assert 500_000 <= naps_us <= took_us, folded
    assert folded.count("quick") < 0.5 * naps_us
