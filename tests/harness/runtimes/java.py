"""The JVMs that tests profile, the programs of tests/workloads/java, and checks of their stacks."""

import hashlib
import re
import tempfile
from dataclasses import dataclass
from pathlib import Path

from ..conda import conda_prefix
from ..debian import locked
from ..paths import BUILD, WORKLOADS
from ..process import run, tool
from ..workload import build_workload

JAVA_FRAME = re.compile(r" \(\w+\.java(:\d+)?\)$|\$\$Lambda")
LEVEL = re.compile(r"^Calls(?:\$\d)?\.level(\d)")
# Compiled and interpreted methods call each other.
MIXED = ["-XX:CompileCommand=quiet", "-XX:CompileCommand=exclude,*::level3",
         "-XX:CompileCommand=dontinline,*::level*"]
UNUSUAL_NAME = "a name with spaces, é, 名前 and 𝒳"


@dataclass
class Jdk:
    home: Path

    @classmethod
    def debian(cls):
        return cls(Path(tool("javac")).resolve().parents[1])

    @classmethod
    def conda(cls, release):
        prefix = conda_prefix(f"openjdk-{release}", f"openjdk={release}")
        return cls((prefix / "bin/javac").resolve().parents[1])

    def command(self, *args):
        """`java ARGS`, with the workloads on its class path. It leaves nothing in /tmp."""
        return [self.home / "bin/java", "-XX:-UsePerfData", "-cp", classes(), *args]

    def jstack(self, pid):
        try:
            return run(self.home / "bin/jstack", "-J-XX:TieredStopAtLevel=1", pid).stdout
        finally:
            Path(f"/tmp/.java_pid{pid}").unlink(missing_ok=True)


def parse_dump(dump):
    """Each thread's frames by its name, root first, as kprof shows them with --lines."""
    return {name: [_as_kprof(*frame) for frame in re.findall(r"\tat (.*?)\((.*)\)", body)][::-1]
            for name, body in re.findall(r'^"(.*)" #(.*(?:\n.+)*)', dump, re.M)}


def _as_kprof(method, place):
    method = re.sub(r"/(0x[0-9a-f]+|\d+)\.", ".", method)
    place = place.rpartition("/")[2]
    return f"{method} ({place})" if ":" in place else method


def classes():
    """A folder with the workloads, compiled for Java 8."""
    sources = sorted((WORKLOADS / "java").glob("*.java"))
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()
    folder = BUILD / "workloads" / f"java-{digest[:16]}"
    with locked(folder):
        if not folder.exists():
            draft = Path(tempfile.mkdtemp(dir=folder.parent))
            run(tool("javac"), "-J-XX:TieredStopAtLevel=1", "-encoding", "UTF-8", "--release", 8,
                "-d", draft, *sources, timeout=300)
            draft.chmod(0o755)
            draft.rename(folder)
    return folder


def native_library():
    """What Parked.java loads."""
    return build_workload("java/through_c.c", "-shared", "-fPIC", name="libthrough_c.so")


def java_frames(stack):
    """Those of a stack with --lines, in the form of parse_dump()."""
    return [re.sub(r" \(\w+\.java\)$", "", frame) for frame in stack if JAVA_FRAME.search(frame)]


def check_levels(folded, root="Calls.main (Calls.java)", first=0, whole_share=0.99):
    """Of Calls.java: no whole stack lacks a level, and nearly all are whole and named."""
    def levels(stack):
        return [int(match[1]) for frame in stack if (match := LEVEL.match(frame))]

    def is_true(stack):
        return root in stack and levels(stack) == list(range(first, first + len(levels(stack))))

    busy = folded.where(lambda stack: levels(stack) or "[truncated]" in stack)
    whole = busy.where(lambda stack: "[truncated]" not in stack
                       and not any(frame.endswith("_[j]") for frame in stack))
    assert busy.total > 100
    assert not whole.where(lambda stack: not is_true(stack)).stacks
    # A few come before kprof has found the JVM.
    assert whole.total >= whole_share * busy.total - 5, busy.where(lambda s: s not in whole.stacks)
    return whole


def check_parked(kprof, spawn, jdk, *flags):
    """Each thread of Parked.java has jstack's name, frames and lines. Gives them by name."""
    target = spawn(*jdk.command("-Xbatch", *flags, "Parked", native_library()), ready="ready")
    folded = kprof.record("--wall", "--lines", "--threads", "-U", "-d", 0.2,
                          "-p", target.pid).folded
    assert not Path(f"/tmp/.java_pid{target.pid}").exists()
    # Until its next cycle, ZGC leaves references to where an object was.
    return compare_parked(folded, parse_dump(jdk.jstack(target.pid)), "-XX:+UseZGC" in flags)


def compare_parked(folded, dumped, may_cut_names=False):
    parked = {name: frames for name, frames in dumped.items()
              if "Parked.park" in " ".join(frames) and not name.startswith("a name")}
    stacks = {stack[1].rpartition("/")[0]: stack for stack in folded.stacks
              if any(frame.startswith("Parked.park") for frame in stack)}
    assert len(parked) == 7 and not any("[truncated]" in stack for stack in stacks.values())
    if may_cut_names:
        stacks = {next(whole for whole in [*parked, UNUSUAL_NAME] if whole.startswith(name)): stack
                  for name, stack in stacks.items()}
    # jstack garbles these characters.
    assert "Parked.名前𝒳 (Parked.java:69)" in stacks.pop(UNUSUAL_NAME)
    assert {name: java_frames(stack) for name, stack in stacks.items()} == parked
    return stacks


def check_timers(kprof, jdk, seconds):
    """The shares of three methods, into which one loop is inlined, are those that Java timed."""
    result = kprof.record("-F", 999, "-U", "--", *jdk.command("Calls", "timed", seconds))
    spent = {name: int(ns) for name, ns in re.findall(r"(small|medium|large) (\d+)", result.stderr)}
    counts = {name: result.folded.count(f"Calls.{name} (Calls.java)") for name in spent}
    assert len(spent) == 3
    return max(abs(counts[name] / sum(counts.values()) - spent[name] / sum(spent.values()))
               for name in spent)


def check_unloading(kprof, jdk, seconds, *flags):
    """A class of Unloads.java is never shown under the caller of another that had its memory."""
    result = kprof.record("-F", 999, "-U", "--", *jdk.command(
        "-Xmx32m", "-XX:+UseSerialGC", "-XX:ReservedCodeCacheSize=4m", *flags, "Unloads", seconds))
    assert int(re.search(r"unloaded (\d+)", result.stderr)[1]) >= 4
    called = result.folded.where(lambda stack: "Unloads.work (Unloads.java)" in stack[:-1])
    named = called.through(re.compile(r"\$Gen\d+\."))
    assert named.total > 100 and named.total > 0.5 * called.total
    for stack in named.stacks:
        via, made = re.search(r"\.via(\d) .*\$Gen\d+(\d)\.", " ".join(stack)).groups()
        assert via == made, stack
