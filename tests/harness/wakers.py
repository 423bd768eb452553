"""Folded stacks of --wakers, parted at the waker's mark."""

import re

from .folded import Folded

MARK = re.compile(r"^\[(woken by .*|not woken yet)\]$")


def wakers_of(folded, *frames):
    """The wakers of the waits that pass through these frames. Each stack starts with its mark."""
    wakers = Folded()
    for stack, time_us in folded.stacks.items():
        at = next((level for level, frame in enumerate(stack) if MARK.match(frame)), None)
        if at and Folded(f"{';'.join(stack[:at])} 1").count(*frames):
            wakers.stacks[stack[at:]] += time_us
    return wakers


def check_relay(result, margin):
    """Of waits/relay.c: its answers share the blame as they shared the time."""
    slow, quick = (int(re.search(rf"^time answer_{kind} (\d+)$", result.stderr, re.M)[1])
                   for kind in ("slow", "quick"))
    wakers = wakers_of(result.folded, "ask")
    known = wakers.through(re.compile("^answer_"))
    assert known.total > 0.8 * wakers.total, wakers
    assert abs(known.share("answer_slow") - slow / (slow + quick)) < margin, known
