"""heaptrack, as a second opinion on --alloc and --leaks."""

import collections

from .folded import Folded
from .process import run


def read_heaptrack(path):
    """The bytes that were allocated, and those that were not freed, from heaptrack's own file."""
    text = run("zstd" if path.suffix == ".zst" else "gzip", "-dc", path).stdout
    strings, addresses, traces, kinds = ["?"], [()], [()], []
    allocated, freed = collections.Counter(), collections.Counter()
    for line in text.splitlines():
        mode, _, rest = line.partition(" ")
        if mode == "+":
            allocated[rest] += 1
        elif mode == "-":
            freed[rest] += 1
        elif mode == "s":
            strings.append(rest.partition(" ")[2])
        elif mode == "i":
            # The address and its module; then name, file and line of each inlined call, and of
            # the function itself.
            names = [strings[int(word, 16)] for word in rest.split()[2::3]]
            addresses.append(tuple(reversed(names)) or ("?",))
        elif mode == "t":
            address, parent = (int(word, 16) for word in rest.split())
            traces.append(traces[parent] + addresses[address])
        elif mode == "a":
            size, trace = (int(word, 16) for word in rest.split())
            kinds.append((size, traces[trace]))
    profiles = Folded(), Folded()
    for profile, counts in zip(profiles, (allocated, allocated - freed)):
        for index, count in counts.items():
            size, stack = kinds[int(index, 16)]
            profile.stacks[stack] += size * count
    return profiles
