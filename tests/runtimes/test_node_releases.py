"""The tests of each Node in CI, for each release from conda-forge. $KPROF_NODES picks others."""

import pytest

from e2e.runtimes.test_node import *  # noqa: F401, F403
from harness.runtimes.nodes import RELEASES, node_command


@pytest.fixture(scope="module", params=RELEASES)
def node(request):
    return node_command(request.param)
