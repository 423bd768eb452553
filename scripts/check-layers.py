#!/usr/bin/python3
"""check-layers.py FILE...: refuses an #include that goes against the layers.

docs/architecture.md explains them. Paths are relative to the top of the tree.
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

# What each folder of user/ may use directly. It may also use whatever those may use.
LAYERS: dict[str, list[str]] = {
    "base": [],
    "object": ["base"],
    "proc": ["object"],
    "symbols": ["proc"],
    "unwind": ["proc"],
    "runtime": ["unwind", "symbols"],
    "capture": ["base"],
    "steering": ["capture", "runtime"],
    "profile": ["base"],
    "resolve": ["advice", "symbols"],
    "advice": ["profile"],
    "format": ["advice"],
    "store": ["format"],
    "recorder": ["steering", "resolve"],
    "serve": ["store"],
    "agent": ["recorder", "serve"],
    "lib": ["recorder", "store"],
    "cli": ["agent", "lib"],
}
INCLUDE = re.compile(r'\s*#\s*include\s*["<](.+)[">]')


def reachable(layer: str) -> set[str]:
    return {layer}.union(*map(reachable, LAYERS[layer]))


def faults(path: Path) -> Iterator[str]:
    home = path.parts[1] if path.parts[0] == "user" else path.parts[0]
    if path.parts[0] == "user" and home not in LAYERS:
        yield f"{path}: user/{home} is not a layer; add it to {Path(__file__).name}"
        return
    allowed = reachable(home) if home in LAYERS else set()
    for number, line in enumerate(path.read_text().splitlines(), 1):
        if not (match := INCLUDE.match(line)):
            continue
        parts = Path(match[1]).parts
        if ".." in parts:
            yield f"{path}:{number}: name the header from the top of user/, without '..'"
        elif match[1].endswith(".skel.h") and home != "capture":
            yield f"{path}:{number}: only capture loads BPF programs"
        elif home == "bpf" and Path("bpf", *parts).exists():
            continue  # bpf/runtime is not user/runtime
        elif parts[0] in LAYERS and parts[0] not in allowed:
            yield f"{path}:{number}: {home} may not use {parts[0]}"


def main() -> int:
    found = [fault for name in sys.argv[1:] for fault in faults(Path(name))]
    for fault in found:
        print(fault)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
