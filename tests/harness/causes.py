"""The causes in --stats. A name that cause.def lacks is refused, since it would always count 0."""

import json
import re

from .paths import ROOT

DESCRIPTIONS = dict(re.findall(r'^CAUSE\(\w+, "(\w+)", \w+,\s*"(.*)"\)',
                               (ROOT / "user/base/cause.def").read_text(), re.M))


def known(name):
    assert name in DESCRIPTIONS, f"there is no cause called {name!r}"
    return name


class Causes(dict):
    """Counts by name. A cause that did not occur counts 0."""

    def __missing__(self, name):
        known(name)
        return 0

    def __contains__(self, name):
        return super().__contains__(known(name))

    def get(self, name, default=None):
        return super().get(known(name), default)

    @staticmethod
    def description(name):
        return DESCRIPTIONS[known(name)]


def parse_stats(text):
    """What --stats wrote; None for an empty text."""
    stats = json.loads(text) if text else None
    return stats and {**stats, "causes": Causes(stats["causes"])}
