"""Each release of Ruby from conda-forge, real programs, and rbspy as a second opinion."""

import http.client
import math
import re
import time

import pytest

from e2e.runtimes.test_ruby import *  # noqa: F401, F403 (they run with the fixtures below)
from harness import WORKLOADS, Folded, free_port, port_is_open, run, wait_for
from harness.runtimes.rubies import IN_RUBY, Ruby, rbspy

RELEASES = ["3.2", "3.3", "3.4", "4.0"]
COMPILERS = [("3.3", "yjit"), ("3.4", "yjit"), ("4.0", "yjit"), ("4.0", "zjit")]


@pytest.fixture(scope="module", params=RELEASES)
def ruby(request):
    return Ruby.named(request.param)


@pytest.fixture(scope="module", params=[*((name, "interpreter") for name in RELEASES), *COMPILERS],
                ids="-".join)
def toured(request):
    """conda-forge's 3.2 has no compiler."""
    return Ruby.named(request.param[0]), request.param[1]


@pytest.mark.parametrize("scene", ["ractors", "threads"])
def test_ractors_and_threads_on_shared_native_threads_are_read(kprof, ruby, scene):
    folded = kprof.record("--", "env", "RUBY_MN_THREADS=1", *ruby.scenes(0.2, scene)).folded
    stacks = folded.through(*ruby.frames(f"block in Object#{scene}", "Object#in_thread"))
    assert stacks.total > 100 and not stacks.count("<main> (scenes.rb)")
    assert stacks.share("[truncated]") < 0.1


def share_whole_with_ruby(folded):
    whole = folded.where(lambda stack: "[truncated]" not in stack)
    return whole.count(IN_RUBY) / folded.total


def ask_for(port, seconds):
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        connection = http.client.HTTPConnection("127.0.0.1", port)
        connection.request("GET", "/")
        assert b"Item 99" in connection.getresponse().read()
        connection.close()


@pytest.mark.parametrize("options", ["", "--yjit"])
def test_rack_server_s_stacks_are_whole_and_have_ruby_frames(kprof, spawn, options):
    port = free_port()
    target = spawn("env", f"RUBYOPT={options}", "/usr/bin/puma", "-b", f"tcp://127.0.0.1:{port}",
                   "--workers", 2, "--threads", "2:2", WORKLOADS / "ruby/shop.ru")
    wait_for(lambda: port_is_open(port), "the server")
    ask_for(port, 1)
    running = kprof.start_record("-p", target.pid, "-F", 99)  # the default rate
    ask_for(port, 15)
    folded = running.stop().folded
    assert share_whole_with_ruby(folded) >= 0.99
    assert folded.share("Shop#call (shop.ru)", "Shop#catalogue (shop.ru)") > 0.3


def test_rubocop_s_stacks_are_whole_and_have_ruby_frames(kprof):
    """The interpreter's start and end, some 15 ms, have no Ruby frames to show."""
    kprof("record", "-o", "r.pb.zst", "--", "/usr/bin/rubocop", "--cache", "false", "--out", "out",
          "--fail-level", "fatal", "/usr/lib/ruby/3.1.0/optparse.rb", "/usr/lib/ruby/3.1.0/net")
    folded = kprof("report", "-f", "folded", "r.pb.zst").folded
    assert share_whole_with_ruby(folded) >= 0.99
    assert folded.count("RuboCop::CLI#run (cli.rb)", re.compile(r"^RuboCop::Cop::")) > 100


@pytest.mark.parametrize("name, compiler", COMPILERS)
def test_compiled_rdoc_s_stacks_are_whole_and_have_ruby_frames(kprof, name, compiler):
    program = Ruby.named(name).program
    source = next(program.parent.parent.glob("lib/ruby/*/optparse.rb"))
    kprof("record", "-o", "r.pb.zst", "--", program, f"--{compiler}", program.with_name("rdoc"),
          "-q", "-o", "doc", source)
    folded = kprof("report", "-f", "folded", "r.pb.zst").folded
    assert folded.share("[truncated]") <= 0.01
    assert share_whole_with_ruby(folded.through("ruby_run_node")) >= 0.99
    assert kprof("report", "--no-runtime", "-f", "folded", "r.pb.zst").folded.count(
        "RDoc::RDoc#document (rdoc.rb)", "[JIT compiler]") > 5


@pytest.mark.parametrize("name", ["debian", "3.4"])
def test_shares_agree_with_rbspy(kprof, spawn, tmp_path, name):
    target = spawn(Ruby.named(name).program, WORKLOADS / "ruby/mix.rb", 5, ready="ready")
    # Both watch the same seconds, because the true shares drift with the machine's load.
    running = kprof.start_record("-p", target.pid, "-F", 999)
    run(rbspy(), "record", "--silent", "-p", target.pid, "-d", 10, "--format", "collapsed",
        "--file", tmp_path / "spy", "--raw-file", tmp_path / "raw")
    ours = running.stop().folded
    theirs = Folded((tmp_path / "spy").read_text())
    for method in "arithmetic", "serialise", "order", "recurse":
        share = theirs.share(re.compile(rf"^(Object#)?{method} - .*mix\.rb"))
        error = math.sqrt(share * (1 - share) * (1 / theirs.total + 1 / ours.total))
        assert ours.share(f"Object#{method} (mix.rb)") == pytest.approx(share, abs=4 * error)
    assert ours.share("_start", "<main> (mix.rb)", "Object#serve (mix.rb)") >= 0.99
