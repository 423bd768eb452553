"""Each release of Node from conda-forge."""

import pytest

from harness import run
from harness.conda import conda_prefix


@pytest.mark.parametrize("major", [22])
def test_node_is_the_release_that_was_asked_for(major):
    node = conda_prefix(f"nodejs-{major}", f"nodejs={major}") / "bin/node"
    assert run(node, "--version").stdout.startswith(f"v{major}.")
