"""The fixtures of all pytest tests, and the rule that a skipped test is a failed one."""

import shutil
import signal
import tempfile
from pathlib import Path

import pytest

pytest.register_assert_rewrite("harness")

from harness import Kprof, Processes  # noqa: E402
from harness.cgroup import Cgroup  # noqa: E402
from harness.fleet import Store  # noqa: E402


def pytest_configure():
    """Under nohup or `&` some signals are ignored. Children inherit that, but not a handler."""
    for number in signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTSTP:
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)


@pytest.fixture
def kprof(tmp_path):
    """Runs kprof in tmp_path with an empty cache: see harness/kprof.py."""
    runner = Kprof(tmp_path)
    yield runner
    runner.close()


@pytest.fixture
def spawn():
    """spawn(*argv, ready=None) starts a process, which is killed with its children afterwards."""
    with Processes() as processes:
        yield processes.start


@pytest.fixture
def cgroup():
    made = Cgroup()
    yield made
    made.remove()


@pytest.fixture
def store(tmp_path):
    """The place for an agent's store, which a test can also read and add to."""
    return Store(tmp_path / "store")


@pytest.fixture
def public_dir():
    """A directory that every user can write to; tmp_path is root's alone."""
    path = Path(tempfile.mkdtemp(prefix="kprof-test-"))
    path.chmod(0o777)
    yield path
    shutil.rmtree(path)


@pytest.fixture
def tidily(tmp_path):
    """A prefix for a command, whose perf map is removed from /tmp after the test."""
    pids = tmp_path / "pids"
    pids.touch()
    yield ["sh", "-c", 'echo $$ >>"$0"; exec "$@"', pids]
    for pid in pids.read_text().split():
        for name in f"perf-{pid}.map", f".java_pid{pid}", f"hsperfdata_root/{pid}":
            Path("/tmp", name).unlink(missing_ok=True)


def _fail_if_skipped(report):
    if report.skipped:
        report.outcome = "failed"
        report.longrepr = f"a skipped test is a failure: {report.longrepr}"
        vars(report).pop("wasxfail", None)


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    _fail_if_skipped((yield).get_result())


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_make_collect_report():
    _fail_if_skipped((yield).get_result())
