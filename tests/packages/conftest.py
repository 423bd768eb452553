"""A minimal Debian 12 or 13, in which nothing of the host can make up for what a package lacks."""

import os

import pytest

from harness import ROOT, run


class FreshRoot:
    """`tree` is the host's path to its clone of HEAD, where commands run as a user with sudo."""

    def __init__(self, path, suite):
        self.path = path
        self.suite = suite
        self.tree = path / "home/user/kprof"
        self.run("true")

    def run(self, command, **options):
        return run(ROOT / "scripts/fresh-root.sh", self.path, command, timeout=7200,
                   env={**os.environ, "KPROF_DEBIAN_SUITE": self.suite}, **options)


@pytest.fixture(params=["bookworm", "trixie"])
def fresh_root(tmp_path, request):
    yield FreshRoot(tmp_path / "root", request.param)
    run("rm", "-rf", "--one-file-system", tmp_path / "root", timeout=600)
