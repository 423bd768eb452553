"""The Rubies that tests profile: Debian's, and conda-forge's for `make test-runtimes`."""

import re
from dataclasses import dataclass
from pathlib import Path

from ..conda import conda_prefix
from ..folded import Folded
from ..paths import WORKLOADS
from ..process import run

SCENES = WORKLOADS / "ruby" / "scenes.rb"
IN_RUBY = re.compile(r" \((\S+\.r[bu]|cfunc|<internal:\S+>)(:\d+)?\)$")


def rbspy():
    return conda_prefix("rbspy", "rbspy") / "bin" / "rbspy"


@dataclass
class Ruby:
    program: Path
    version: str

    @classmethod
    def named(cls, name):
        """"debian", or a version such as "3.4"."""
        if name != "debian":
            return cls(conda_prefix(f"ruby-{name}", f"ruby={name}") / "bin/ruby", name)
        program = Path("/usr/bin/ruby").resolve()
        return cls(program, program.name.removeprefix("ruby"))

    @property
    def library(self):
        return Path(re.search(r"=> (\S+/libruby\S+)", run("ldd", self.program).stdout)[1])

    def scenes(self, seconds, *names, options=()):
        return [self.program, "--disable-gems", "-W0", *options, SCENES, seconds, *names]

    def label(self, text):
        """Ruby 3.2 does not tell a method's class."""
        return re.sub(r"[A-Z][\w:]*[#.]", "", text) if self.version == "3.2" else text

    def frames(self, *labels):
        """A label without a file is of scenes.rb."""
        return [self.label(text if text.endswith(")") else f"{text} (scenes.rb)")
                for text in labels]


def scripted(folded):
    """The stacks with only their Ruby frames."""
    only = Folded()
    for stack, count in folded.stacks.items():
        only.stacks[tuple(filter(IN_RUBY.search, stack))] += count
    return only
