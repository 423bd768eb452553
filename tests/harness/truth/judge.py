"""Runs build/truth on a program, has one gdb look at the disputes, and scores kprof.

The truth at a stop is the first of these that reaches a root: the chain from the tables and from
stepping, if kprof has the same; gdb's, unless stepping saw a frame return elsewhere; the first
again. Without any, kprof's frames must still begin with those that are known. gdb has not reached
a root if it got there by addresses that lie in no file.
"""

import collections
import json
import re
import sys
from dataclasses import dataclass, field
from pathlib import Path

from ..paths import BUILD
from ..process import run
from .programs import command_of, method_of

HERE = Path(__file__).parent
GDB_SETTINGS = ["architecture i386:x86-64", "osabi GNU/Linux", "auto-load off", "confirm off",
                "debug-file-directory /nonexistent", "debuginfod enabled off",
                "demangle-style none", "language c", "trust-readonly-sections on",
                "backtrace past-main on", "backtrace past-entry on", "dcache line-size 1024",
                "remotetimeout 120"]
LEAST_FINISHED = 0.999
RATE = 900  # samples a second, at most


@dataclass
class Score:
    # stacks; and of those: distinct, in_bpf, stepped, whole, wrong (and called whole), unchecked
    # (called whole, with no whole truth), by_gdb (finished rightly), finished (of those), gdb_wrong
    counts: collections.Counter = field(default_factory=collections.Counter)
    # From the kind of a failure and a file, to a description of each stack that had it.
    findings: dict = field(default_factory=lambda: collections.defaultdict(list))

    def holds(self, least_finished=LEAST_FINISHED):
        counts = self.counts
        return not counts["wrong"] and counts["whole"] > counts["unchecked"] and \
            counts["finished"] >= least_finished * counts["by_gdb"]

    def explain(self, examples=1):
        return "\n".join(f"{len(stacks)} {kind} in {path}\n" +
                         "".join(stack.describe() for stack in stacks[:examples])
                         for (kind, path), stacks in sorted(self.findings.items()))


def file_at(dispute, address):
    return next(((path, bias) for path, start, end, bias in dispute["files"]
                 if start <= address < end), None)


@dataclass
class Finding:
    dispute: dict
    truth: list
    right_frames: int

    def place(self, address):
        path, bias = file_at(self.dispute, address) or ("nowhere", 0)
        return path, address - bias

    def last_right_place(self):
        return self.place(self.truth[max(self.right_frames - 1, 0)])

    def describe(self):
        def frames(addresses):
            places = map(self.place, addresses[max(self.right_frames - 1, 0):][:5])
            return " ".join(f"{Path(path).name}+{address:#x}" for path, address in places)

        path, address = self.last_right_place()
        listing = run("objdump", "-d", "--no-show-raw-insn", f"--start-address={address}",
                      f"--stop-address={address + 40}", path, status=None).stdout
        code = "; ".join(" ".join(line.split()) for line in re.findall(r":\t(.*)", listing)[:5])
        return (f"  from frame {self.right_frames - 1}, {self.dispute['returns']} returns watched"
                f"{', in BPF' if self.dispute['in_bpf'] else ''}: {code}\n"
                f"    kprof {frames(self.dispute['kprof'])}\n    truth {frames(self.truth)}\n"
                f"    gdb   {frames(self.dispute['gdb'])}\n")


def common_frames(truth, ours):
    """kprof names a caller by its return address less one."""
    pairs = list(zip(truth, ours))
    return next((i for i, (a, b) in enumerate(pairs) if a - b not in (0, 1)), len(pairs))


def is_same(truth, ours):
    return len(truth) == len(ours) == common_frames(truth, ours)


def judge(dispute, roots, score):
    ours, known, gdb = dispute["kprof"], dispute["known"], dispute["gdb"]
    watched = known[:dispute["returns"] + 1]
    gdb_is_whole = gdb[-1] in roots and all(file_at(dispute, address) for address in gdb)
    truth, truth_is_whole = known, dispute["known_is_whole"]
    if gdb_is_whole and gdb[:len(watched)] == watched and \
            not (truth_is_whole and is_same(known, ours)):
        truth, truth_is_whole = gdb, True
    right_frames = common_frames(truth, ours)
    is_whole, by_gdb = not dispute["cause"], gdb_is_whole and gdb == truth
    differs = right_frames < min(len(truth), len(ours)) or \
        truth_is_whole and len(ours) > len(truth) or is_whole and len(ours) < len(truth)
    score.counts.update(stacks=1, stepped=dispute["returns"] > 0, whole=is_whole,
                        wrong=is_whole and differs, by_gdb=by_gdb, finished=by_gdb and is_whole,
                        unchecked=is_whole and not differs and not truth_is_whole,
                        gdb_wrong=gdb_is_whole and not by_gdb)
    if differs:
        kind = "WRONG" if is_whole else "cut, with a false frame"
    elif not is_whole:
        kind = f"{'CUT' if by_gdb else 'cut, as by gdb'}: {dispute['cause']}"
    elif not truth_is_whole:
        kind = "unchecked"
    else:
        return
    finding = Finding(dispute, truth, right_frames)
    score.findings[kind, finding.last_right_place()[0]].append(finding)


def save_vdso(path):
    start, end = re.search(r"(\w+)-(\w+) .*\[vdso]", Path("/proc/self/maps").read_text()).groups()
    with open("/proc/self/mem", "rb", buffering=0) as memory:
        memory.seek(int(start, 16))
        path.write_bytes(memory.read(int(end, 16) - int(start, 16)))


def ask_gdb(disputes, roots, folder):
    save_vdso(folder / "vdso")
    for dispute in disputes:
        dispute["files"] = [(str(folder / "vdso") if path.startswith("[vdso") else path, *rest)
                            for path, *rest in dispute["files"]]
    disputes.sort(key=lambda dispute: dispute["files"])
    (folder / "disputes.json").write_text(json.dumps(disputes))
    (folder / "roots.json").write_text(json.dumps(list(roots)))
    done = run("gdb", "-batch", "-nx", *(f"-iex=set {setting}" for setting in GDB_SETTINGS),
               f"-ex=target remote | {sys.executable} -I {HERE}/gdb_stub.py disputes.json pages",
               "-x", HERE / "gdb_script.py", cwd=folder, timeout=1800)
    assert (folder / "stacks.json").exists(), done.stderr
    for dispute, stack in zip(disputes, json.loads((folder / "stacks.json").read_text())):
        assert stack[:1] == dispute["regs"][-1:], f"gdb did not see the stop:\n{done.stderr}"
        dispute["gdb"] = stack


def check(name, folder, stops, seed=1, unwind="auto", jobs=1):
    """`jobs` such checks may run at once, and share the rate of sampling."""
    gap_us, method = jobs * 10**6 // RATE, method_of(name)
    command = command_of(name, folder, repeated=method != "entry")
    output = run(BUILD / "truth", method, seed, stops, gap_us, unwind, "pages", *command,
                 cwd=folder, timeout=1800, errors="replace", start_new_session=True).stdout
    *lines, totals = map(json.loads, output.splitlines())
    assert totals["lost"] <= stops / 100, f"{totals['lost']} of {stops} stops have no sample"
    roots = {line["root"] for line in lines if "root" in line}
    disputes = [line for line in lines if "root" not in line]
    score = Score()
    score.counts.update(dict.fromkeys(["stacks", "whole", "by_gdb", "finished"], totals["agreed"]),
                        in_bpf=totals["walked_in_bpf"], distinct=totals["distinct"])
    if disputes:
        ask_gdb(disputes, roots, folder)
    for dispute in disputes:
        judge(dispute, roots, score)
    (folder / "pages").unlink()
    return score
