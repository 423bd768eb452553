"""Each release of Python from conda-forge, real servers, and py-spy as a second opinion."""

import http.client
import math
import re
import time

import pytest

from e2e.runtimes.test_python import *  # noqa: F401, F403 (they run with the `python` below)
from e2e.runtimes.test_python import IN_PYTHON
from harness import WORKLOADS, Folded, free_port, port_is_open, run, wait_for
from harness.conda import conda_prefix
from harness.debian import unpacked
from harness.paths import ARCH
from harness.runtimes.pythons import Python, py_spy

RELEASES = ["3.8", "3.9", "3.10", "3.11", "3.12", "3.13", "3.13t", "3.14", "3.14t"]
SPIN = "import time\nwhile time.process_time() < 0.4: sum(range(1000))"


@pytest.fixture(scope="module", params=RELEASES)
def python(request):
    return Python.named(request.param)


def ask_for(port, seconds):
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        connection = http.client.HTTPConnection("127.0.0.1", port)
        connection.request("GET", "/")
        assert b"tem 99" in connection.getresponse().read()
        connection.close()


@pytest.mark.parametrize("name", ["debian", "3.9", "3.14", "3.14t"])
@pytest.mark.parametrize("server, view", [("gunicorn", "catalogue"), ("asyncio", "answer")])
def test_server_s_stacks_are_whole_and_have_python_frames(kprof, spawn, name, server, view):
    packages = conda_prefix("django", "python=3.9", "django=4.2", "gunicorn")
    port, site = free_port(), WORKLOADS / "python"
    command = {"asyncio": [site / "shop.py", port],
               "gunicorn": ["-m", "gunicorn", "-b", f"127.0.0.1:{port}", "--workers", 2,
                            "--threads", 2, "shop:application"]}[server]
    target = spawn("env", f"PYTHONPATH={site}:{packages}/lib/python3.9/site-packages",
                   f"PYTHONPYCACHEPREFIX={kprof.folder}", f"HOME={kprof.folder}",
                   Python.named(name).program, *command)
    wait_for(lambda: port_is_open(port), "the server")
    ask_for(port, 1)
    running = kprof.start_record("-p", target.pid, "-F", 999)
    ask_for(port, 4)
    folded = running.stop().folded
    good = folded.where(lambda stack: "[truncated]" not in stack).share(IN_PYTHON)
    assert good * (1 - folded.share("[truncated]")) >= 0.99
    assert folded.share(f"{view} (shop.py)") > 0.3


def test_pypy_is_named_in_a_note(kprof):
    root = unpacked("pypy3", ARCH, ["pypy3", "pypy3-lib"])
    result = kprof.record("--", root / "usr/bin/pypy3", "-Sc", SPIN,
                          env={"LD_LIBRARY_PATH": str(next(root.glob("usr/lib/*-linux-gnu")))})
    assert re.search(r"this version or build: PyPy 3\.\d+ \(", result.stderr)


def test_32_bit_python_is_named_in_a_note(kprof):
    root = unpacked("python3-minimal", "i386", ["python3-minimal"], "all")
    libraries = root / "lib/i386-linux-gnu"
    result = kprof.record("--", libraries / "ld-linux.so.2", "--library-path", libraries,
                          (root / "usr/bin/python3").resolve(), "-Sc", SPIN)
    assert re.search(r"this version or build: CPython 3[.\d]+ \(32-bit\)", result.stderr)


def test_debug_build_is_named_in_a_note(kprof):
    version = Python.named("debian").version
    root = unpacked("python3-dbg", ARCH, [f"python{version}-dbg"])
    result = kprof.record("--", root / f"usr/bin/python{version}d", "-Sc", SPIN,
                          env={"PYTHONHOME": "/usr"})
    assert re.search(r"this version or build: CPython 3[.\d]+ \(debug build\)", result.stderr)


@pytest.mark.parametrize("name", ["debian", "3.8", "3.13"])
def test_shares_agree_with_py_spy_and_stacks_are_whole(kprof, spawn, tmp_path, name):
    target = spawn(Python.named(name).program, WORKLOADS / "python/mix.py", 5, ready="ready")
    # Both watch the same seconds, because the true shares drift with the machine's load.
    running = kprof.start_record("-p", target.pid, "-F", 999)
    # At 200 Hz py-spy's shares scatter nearly twice as much as independent samples would.
    run(py_spy(), "record", "-p", target.pid, "-d", 12, "-r", 100, "-f", "raw",
        "-o", tmp_path / "spy")
    ours = running.stop()
    theirs = Folded((tmp_path / "spy").read_text())
    for function in "arithmetic", "serialise", "order", "recurse":
        frame = re.compile(rf"^{function} \(.*mix\.py")
        share = theirs.share(frame)
        error = math.sqrt(share * (1 - share) * (1 / theirs.total + 1 / ours.folded.total))
        assert ours.folded.share(frame) == pytest.approx(share, abs=4 * error), function
    assert ours.folded.share("_start", "<module> (mix.py)", "serve (mix.py)") >= 0.99
