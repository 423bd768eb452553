"""A threaded PHP as a library, with several threads. test_php_releases.py has its CLI."""

import re

import pytest

from e2e.runtimes.test_php import assert_backtrace_is_shown, scripted
from harness import WORKLOADS, build_workload, run, wait_for
from harness.runtimes.phps import MODES, SCENES, Php
from harness.runtimes.phps import scene_frames as frames

CALLS = {"generators": ["outer", "middle", "inner"], "callback": ["mapped"], "fibers": ["mapped"],
         "nested": ["nest"] * 101}


@pytest.fixture(scope="module")
def server():
    """Gives the command that runs each request, which starts with its thread's name."""
    php = Php.named("threaded")
    lib = php.prefix / "lib"
    program = build_workload("php/threads.c", "-w", "-D_GNU_SOURCE", *php.includes, f"-L{lib}",
                             f"-Wl,-rpath,{lib}", "-Wl,--no-as-needed", "-lphp")
    assert re.search(r"R_X86_64_COPY .* executor_globals_offset",
                     run("readelf", "-rW", program).stdout)
    return lambda mode, requests: [program, *php.options(mode),
                                   *(word for words in requests for word in ("--", *words))]


def of_thread(folded, name):
    return folded.through(re.compile(f"^{name}/"))


@pytest.mark.parametrize("mode", MODES)
def test_each_running_thread_has_its_own_frames(kprof, server, mode):
    result = kprof.record("--threads", "--no-inline", "-F", 499, "--",
                          *server(mode, [(scene, SCENES, 2, scene) for scene in CALLS]))
    result.stdout = result.stdout.replace("ready\n", "")
    for scene, names in CALLS.items():
        whole = of_thread(result.folded, scene).where(lambda stack: "[truncated]" not in stack)
        spinning = scripted(whole).ending(*frames("spin"))
        assert set(spinning.stacks) == {tuple(frames("{main}", scene, *names, "spin"))}
        assert spinning.total > 50 and spinning.total > 0.8 * whole.total
    assert result.folded.where(lambda stack: "nested/" not in stack[1]).share("[truncated]") <= 0.01
    assert result.stats["causes"]["interp_unreadable"] <= 0.01 * result.stats["samples"]


@pytest.mark.parametrize("mode, is_on", [("opcache", False), ("tracing", True), ("function", True)])
def test_threads_have_the_jit_on_as_the_mode_says(server, tmp_path, mode, is_on):
    (tmp_path / "ask.php").write_text("<?php echo (int)opcache_get_status()['jit']['on'];")
    assert run(*server(mode, [("ask", tmp_path / "ask.php")])).stdout == str(int(is_on))


@pytest.mark.parametrize("mode", ["plain", "tracing"])
def test_each_waiting_thread_has_php_s_own_backtrace(kprof, spawn, server, tmp_path, mode):
    """Each includes a file of its own name, so the backtraces differ."""
    ways = ["once", "again"]
    target = spawn(*server(mode, [(way, WORKLOADS / "php/parked.php", way, tmp_path / way)
                                  for way in ways]), ready="ready")
    wait_for(lambda: all((tmp_path / way).exists() for way in ways), "both threads")
    result = kprof.record("--wall", "--threads", "--lines", "-p", target.pid, "-d", 2)
    for way in ways:
        assert_backtrace_is_shown(of_thread(result.folded, way), tmp_path / way)
    first = result.folded.through(re.compile(r"^main\b"))
    assert first.total and not first.count(re.compile(r"\.php"))
