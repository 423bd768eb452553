"""Runs inside gdb, with gdb_stub.py as its target. Writes gdb's stack for each dispute."""

import json

import gdb

FRAMES_MAX = 1100


def execute(command):
    gdb.execute(command, to_string=True)


def stack(roots):
    addresses = []
    try:
        frame = gdb.newest_frame()
        while frame and len(addresses) < FRAMES_MAX and not roots.intersection(addresses[-1:]):
            if frame.type() not in (gdb.INLINE_FRAME, gdb.TAILCALL_FRAME):
                addresses.append(frame.pc())
            frame = frame.older()
    except gdb.error:
        pass
    return addresses


def main():
    with open("disputes.json") as disputes_file, open("roots.json") as roots_file:
        disputes, roots = json.load(disputes_file), set(json.load(roots_file))
    loaded, stacks = set(), []
    for index, dispute in enumerate(disputes):
        files = {(path, bias) for path, _, _, bias in dispute["files"]}
        for path, _ in loaded - files:
            execute(f"remove-symbol-file {path}")
        for path, bias in files - loaded:
            execute(f"add-symbol-file {path} -o {bias:#x}")
        loaded = files
        for command in f"packet Qstop:{index}", "flush register-cache", "flush dcache":
            execute(f"maint {command}")
        stacks.append(stack(roots))
    with open("stacks.json", "w") as file:
        json.dump(stacks, file)
    execute("disconnect")


main()
