#!/usr/bin/python3
"""check-layers.py FILE...: refuses an #include that goes against the layers.

docs/architecture.md explains them. Paths are relative to the top of the tree. The table must also
be tight: a folder may not keep a right that none of its files uses.
"""

import re
import sys
from collections.abc import Iterator
from fnmatch import fnmatch
from graphlib import TopologicalSorter
from pathlib import Path

# The folders whose headers each folder may include. Nothing is inherited, but a folder may always
# use those that it lies in, and all of user/ may use base. Those of user/ go without that prefix.
USES: dict[str, str] = {
    "include/kprof": "",
    "include/wire": "include/walk vmlinux",
    "include/walk": "include/wire",
    "include/walk/*": "include/wire",
    "bpf": "bpf/source include/walk include/wire vmlinux",
    "bpf/source": "bpf/walk include/walk",
    "bpf/walk": "bpf/runtime include/walk include/wire",
    "bpf/runtime": "bpf/walk include/walk include/walk/* include/wire",

    "base": "",
    "base/*": "",
    "object": "",
    "proc": "include/wire object",
    "profile": "",
    "profile/frames": "",
    "profile/view": "profile/frames",
    "profile/diff": "profile/view",
    "advice": "include/wire profile profile/view",

    "symbols": "object proc symbols/kernel",
    "symbols/demangle": "",
    "symbols/dwarf": "object symbols/demangle symbols/elf symbols/elf/find",
    "symbols/elf": "object symbols/demangle symbols/dwarf symbols/elf/find",
    "symbols/elf/find": "object symbols/dwarf",
    "symbols/jit": "",
    "symbols/kernel": "object symbols/elf symbols/elf/find",
    "resolve": "advice object profile profile/view symbols symbols/demangle symbols/elf "
               "symbols/elf/find symbols/kernel",

    "unwind": "include/walk include/wire proc unwind/code unwind/rules",
    "unwind/rules": "include/walk object unwind/code",
    "unwind/code": "object proc unwind/rules",
    "unwind/arm64": "unwind/code",
    "unwind/x86": "",
    "runtime": "include/walk include/wire object proc symbols unwind",
    "runtime/*": "include/walk/* include/wire object proc symbols",
    "runtime/php": "include/walk/* include/wire unwind/rules",
    "runtime/v8": "include/walk/* include/wire unwind/arm64 unwind/x86",

    "capture": "capture/bpf capture/host capture/perf capture/plain capture/source include/wire",
    "capture/bpf": "capture/host capture/perf capture/source capture/uprobe include/wire",
    "capture/host": "",
    "capture/perf": "",
    "capture/source": "capture/bpf capture/perf capture/uprobe include/wire object "
                      "symbols/demangle symbols/elf",
    "capture/plain": "capture/host capture/perf capture/source include/wire",
    "capture/uprobe": "capture/bpf capture/host capture/perf capture/source include/wire object "
                      "proc symbols/elf symbols/elf/find unwind/arm64 unwind/x86",
    "steering": "capture/bpf proc runtime unwind unwind/rules",
    "recorder": "capture proc profile profile/view recorder/count resolve runtime steering "
                "symbols symbols/kernel unwind",
    "recorder/count": "capture include/wire proc profile profile/frames resolve symbols "
                      "symbols/kernel",

    "format": "format/flame format/folded format/import format/otlp format/pprof format/text "
              "profile/diff profile/view",
    "format/flame": "advice profile/diff profile/frames profile/view",
    "format/folded": "profile profile/frames",
    "format/import": "profile",
    "format/otlp": "profile profile/view",
    "format/pprof": "profile profile/view",
    "format/text": "profile/frames profile/view",
    "store": "profile store/backend store/directory",
    "store/backend": "format format/otlp format/pprof profile store/directory",
    "store/directory": "format format/pprof profile profile/view",
    "store/clickhouse": "store/backend store/clickhouse/insert store/clickhouse/query "
                        "store/clickhouse/upkeep",
    "store/clickhouse/query": "profile/view",
    "store/clickhouse/*": "",
    "serve": "advice format format/flame profile profile/diff profile/frames store store/backend",
    "agent": "format/pprof profile profile/view recorder serve store/backend store/directory",
    "lib": "advice include/kprof proc runtime symbols symbols/demangle symbols/elf/find "
           "symbols/jit symbols/kernel",

    "cli": "agent cli/files cli/options cli/terminal profile",
    "cli/commands": "agent capture/host cli/files cli/options cli/terminal format format/flame "
                    "include/kprof profile profile/diff profile/frames profile/view resolve serve "
                    "store/backend store/directory",
    "cli/files": "cli/options cli/terminal format profile profile/view resolve store",
    "cli/options": "agent capture capture/bpf capture/host capture/perf capture/plain "
                   "include/wire profile/view recorder serve store/backend symbols",
    "cli/terminal": "advice capture capture/perf profile/frames profile/view",
    "cli/top": "cli/files cli/options cli/terminal format format/flame profile/frames "
               "profile/view",
}
INCLUDE = re.compile(r'\s*#\s*include\s*["<](.+)[">]')


def folder_of(path: Path) -> str:
    return path.parent.as_posix().removeprefix("user/")


def row_of(folder: str) -> str | None:
    if folder in USES:
        return folder
    return next((row for row in USES if fnmatch(folder, row)), None)


def included(path: Path) -> Iterator[tuple[int, str]]:
    """The line and the folder of each of the project's own headers that a file includes."""
    roots = ("user", "include") if path.parts[0] == "user" else ("bpf", "include", "vmlinux")
    for number, line in enumerate(path.read_text().splitlines(), 1):
        if not (match := INCLUDE.match(line)):
            continue
        name = match[1].replace(".pb-c.h", ".proto")
        if name.endswith(".skel.h"):
            yield number, "capture/bpf"
        elif found := [root for root in roots if Path(root, name).exists()]:
            yield number, folder_of(Path(found[0], name))


def is_free(home: str, used: str) -> bool:
    in_user = not home.startswith(("bpf", "include"))
    return f"{home}/".startswith(f"{used}/") or (in_user and f"{used}/".startswith("base/"))


def file_faults(path: Path) -> Iterator[str]:
    home = folder_of(path)
    if (row := row_of(home)) is None:
        yield f"{path}: {home} is not a layer; add it to {Path(__file__).name}"
        return
    for number, used in included(path):
        if not is_free(home, used) and not any(fnmatch(used, it) for it in USES[row].split()):
            yield f"{path}:{number}: {home} may not use {used}"


def table_faults() -> Iterator[str]:
    used: dict[str | None, set[str]] = {}
    for top in "user", "bpf", "include":
        for path in Path(top).rglob("*.[ch]"):
            used.setdefault(row_of(folder_of(path)), set()).update(to for _, to in included(path))
    layers: dict[str, set[str]] = {}
    for row, rights in USES.items():
        for right in rights.split():
            if not any(fnmatch(folder, right) for folder in used.get(row, ())):
                yield f"{Path(__file__).name}: {row} no longer uses {right}; take it out"
        layer, *below = (folder.split("/")[0] for folder in (row, *rights.split()))
        layers.setdefault(layer, set()).update(set(below) - {layer})
    TopologicalSorter(layers).prepare()  # raises if layers use each other


def main() -> int:
    found = [fault for name in sys.argv[1:] for fault in file_faults(Path(name))]
    found += table_faults()
    for fault in found:
        print(fault)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
