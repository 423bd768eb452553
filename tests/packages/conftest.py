"""A minimal Debian 12 or 13, in which nothing of the host can make up for what a package lacks."""

import contextlib
import os

import pytest

from harness import ROOT, run


class FreshRoot:
    """`tree` is the host's path to its clone of HEAD, where commands run as a user with sudo."""

    def __init__(self, path, suite):
        self.path = path
        self.suite = suite
        self.tree = path / "home/user/kprof"

    def run(self, command, **options):
        return run(ROOT / "scripts/fresh-root.sh", self.path, command, timeout=7200,
                   env={**os.environ, "KPROF_DEBIAN_SUITE": self.suite}, **options)


@contextlib.contextmanager
def made_root(path, suite):
    try:
        root = FreshRoot(path, suite)
        root.run("true")
        yield root
    finally:
        run("rm", "-rf", "--one-file-system", path, timeout=600)


@pytest.fixture(scope="session", params=["bookworm", "trixie"])
def suite(request):
    return request.param


@pytest.fixture
def fresh_root(tmp_path, suite):
    with made_root(tmp_path / "root", suite) as root:
        yield root


@pytest.fixture(scope="session")
def packager(tmp_path_factory, suite):
    """A root in which `make deb` has run: a package needs the libraries of its own release."""
    with made_root(tmp_path_factory.mktemp("packager") / "root", suite) as root:
        root.run("sudo scripts/install-deps.sh build package && make deb")
        yield root
