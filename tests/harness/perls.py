"""The Perls that tests profile: this Debian's, and others for `make test-runtimes`."""

import re
from dataclasses import dataclass
from pathlib import Path

from .conda import conda_prefix
from .debian import unpacked
from .folded import Folded
from .paths import HOST_ARCH, WORKLOADS

SCENES = WORKLOADS / "perl" / "scenes.pl"
IN_PERL = re.compile(r" \((eval|perlcritic|.+\.p[lm])(:\d+)?\)$")


@dataclass
class Perl:
    command: list
    headers: Path

    @classmethod
    def named(cls, name):
        """"debian", "conda", or the name of another release of Debian."""
        if name == "debian":
            return cls(["/usr/bin/perl"], next(Path("/usr/lib").glob("*/perl/5.*/CORE")))
        if name == "conda":
            prefix = conda_prefix("perl-5.32", "perl=5.32")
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
