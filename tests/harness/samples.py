"""The samples of stored formats in tests/samples: FORMAT-VERSION, each with `expected.json`."""

import re

from .paths import ROOT

SAMPLES = ROOT / "tests/samples"


def ask(kprof, question, source):
    """The folded stacks that a command line gives, with `source` in the place of SOURCE."""
    words = [word.replace("SOURCE", str(source)) for word in question.split()]
    result = kprof(*words, "-f", "folded")
    assert not re.search("damaged|skipped|lacks", result.stderr), result.stderr
    return sorted(result.stdout.splitlines())
