"""Folded stacks, parsed so that a test can ask what share of the samples went where."""

import re
from collections import Counter


class Folded:
    """`stacks` maps a tuple of frames, the process name first, to its count.

    A frame is asked for by its exact text, or by a compiled pattern that is searched in it.
    """

    def __init__(self, text=""):
        self.stacks = Counter()
        for line in filter(None, text.split("\n")):
            match = re.fullmatch(r"(.+) (\d+)", line)
            assert match, f"not a folded line: {line!r}"
            self.stacks[tuple(match[1].split(";"))] += int(match[2])

    @property
    def total(self):
        return sum(self.stacks.values())

    @property
    def frames(self):
        """Every distinct frame."""
        return {frame for stack in self.stacks for frame in stack}

    def where(self, predicate):
        """The stacks for which predicate(stack) holds."""
        chosen = Folded()
        chosen.stacks.update({s: n for s, n in self.stacks.items() if predicate(s)})
        return chosen

    def through(self, *frames):
        """The stacks that have these frames in this order from the root, with any between."""
        def has_them(stack):
            rest = iter(stack)
            return all(any(_matches(want, frame) for frame in rest) for want in frames)
        return self.where(has_them)

    def ending(self, *frames):
        """The stacks whose last frames are exactly these."""
        return self.where(lambda stack: len(stack) >= len(frames)
                          and all(map(_matches, frames, stack[-len(frames):])))

    def count(self, *frames):
        return self.through(*frames).total

    def share(self, *frames):
        """The fraction of samples that pass through these frames. No samples is a failure."""
        assert self.total, "the profile has no samples"
        return self.count(*frames) / self.total

    def self_share(self, *frames):
        """The fraction of samples that end in these frames."""
        assert self.total, "the profile has no samples"
        return self.ending(*frames).total / self.total

    def __repr__(self):
        top = "".join(f"\n  {';'.join(s)[-400:]} {n}" for s, n in self.stacks.most_common(12))
        return f"<{self.total} samples in {len(self.stacks)} stacks{top}>"


def _matches(want, frame):
    return want == frame if isinstance(want, str) else bool(want.search(frame))
