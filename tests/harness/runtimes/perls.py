"""The Perls that tests profile: this Debian's, and others for `make test-runtimes`."""

import re
from dataclasses import dataclass
from pathlib import Path

from ..conda import conda_prefix
from ..debian import locked, source_tree, unpacked
from ..folded import Folded
from ..paths import HOST_ARCH, WORKLOADS
from ..process import run

SCENES = WORKLOADS / "perl" / "scenes.pl"
IN_PERL = re.compile(r" \((eval|perlcritic|.+\.p[lm])(:\d+)?\)$")


def build_unthreaded():
    """The folder in which Debian 13's Perl has been built without threads, as Perl's default is."""
    source = source_tree("perl", "trixie", is_patched=False)
    modules = [f"lib/auto/{name}/{Path(name).name}.so" for name in ("List/Util", "Time/HiRes")]
    with locked(source):
        if not (source / modules[-1]).exists():
            for step in (["sh", "Configure", "-des", "-Doptimize=-O0"], ["make", "perl", *modules]):
                run(*step, cwd=source, timeout=3600)
    return source


@dataclass
class Perl:
    command: list
    headers: Path
    has_threads: bool = True

    @classmethod
    def named(cls, name):
        """"debian", "unthreaded", one of conda-forge's versions, or another release of Debian."""
        if name == "debian":
            return cls(["/usr/bin/perl"], next(Path("/usr/lib").glob("*/perl/5.*/CORE")))
        if name == "unthreaded":
            folder = build_unthreaded()
            return cls([folder / "perl", f"-I{folder}/lib"], folder, has_threads=False)
        if name.startswith("5."):
            prefix = conda_prefix(f"perl-{name}", f"perl={name}")
            return cls([prefix / "bin/perl"], next(prefix.glob("lib/perl5/*/*/CORE")))
        root = unpacked(f"perl-{name}", HOST_ARCH, ["perl"], "all", suite=name)
        loader = next(root.glob("**/lib/*-linux-gnu/ld-linux*"))
        modules = next(root.glob("usr/lib/*/perl/5.*.*"))
        folders = modules, next(root.glob("usr/share/perl/5.*.*"))
        return cls([loader, "--library-path", f"{loader.parent}:{modules.parents[1]}",
                    root / "usr/bin/perl", *(f"-I{folder}" for folder in folders)],
                   modules / "CORE")


def scene_frames(*names):
    """Subs of scenes.pl. A plain word is in the package main."""
    return [f"{'main::' * name.isidentifier()}{name} (scenes.pl)" for name in names]


def scene_line(mark):
    marks = [text.endswith(f"# at {mark}") for text in SCENES.read_text().splitlines()]
    return marks.index(True) + 1


def perl_only(folded):
    """The stacks without their native frames."""
    kept = Folded()
    for stack, count in folded.stacks.items():
        kept.stacks[tuple(filter(IN_PERL.search, stack))] += count
    return kept
