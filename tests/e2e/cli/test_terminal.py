"""`record` and `top` on a real terminal."""

import re
import shlex
import signal
import subprocess

import pytest

from harness import KPROF, build_workload, run, wait_for


class Terminal:
    """A shell in a tmux server of its own."""

    def __init__(self, kprof):
        self.folder = kprof.folder
        self._env = {**kprof.env, "LC_ALL": "C.UTF-8"}
        self._env.pop("NO_COLOR", None)
        self.tmux("-f", "/dev/null", "new", "-d", "-x", 100, "-y", 30, "PS1='prompt> ' exec sh")

    def tmux(self, *args):
        return run("tmux", "-S", "tmux.socket", *args, cwd=self.folder, env=self._env).stdout

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def start(self, *args, prefix=""):
        words = shlex.join(map(str, [KPROF, *args]))
        self.press(f"clear; {prefix} {words}; echo status=$?", "Enter")

    def screen(self, *options):
        return self.tmux("capture-pane", "-p", *options)

    def wait_for(self, pattern):
        try:
            return wait_for(lambda: re.search(pattern, self.screen(), re.M), pattern, 20)
        except AssertionError as error:
            raise AssertionError(f"{error}; the screen:\n{self.screen()}") from None

    def state(self):
        tty, *modes = self.tmux("display", "-p", "#{pane_tty} #{alternate_on} #{cursor_flag} "
                                                 "#{scroll_region_lower}").split()
        return modes, run("stty", "-gF", tty).stdout


@pytest.fixture
def terminal(kprof):
    made = Terminal(kprof)
    try:
        made.wait_for("prompt>")
        yield made
    finally:
        made.tmux("kill-server")


def test_record_shows_progress_then_a_table_and_saves_files(kprof, terminal, spawn):
    target = spawn(build_workload("hot.c"), ready="ready")
    terminal.start("-p", target.pid)
    terminal.wait_for(r"^Sampling hot \(PID \d+\): .* s, [1-9]\d+ samples, 0 lost")
    terminal.press("C-c")
    terminal.wait_for("^status=0")
    target.kill()
    assert "Sampling" not in terminal.screen() and "\x1b[1m" in terminal.screen("-e")
    terminal.wait_for(r"% .* hot +hot$")
    page, recording = terminal.wait_for(r"Wrote (kprof-hot-\S+\.html), (\S+\.pb\.zst)").groups()
    assert (kprof.folder / page).stat().st_size > 1000
    assert kprof("report", recording).folded.share("main", "hot") > 0.8

    terminal.start("report", recording, prefix="NO_COLOR=1")
    terminal.wait_for(r"(?s)\A(?!.*Wrote).*SELF.*^status=0")
    assert "\x1b[" not in terminal.screen("-e")
    terminal.start("-f", "pprof", "--", "true")
    terminal.wait_for("binary.*\nstatus=2")


def test_the_flight_recorder_saves_a_hang_that_began_before_its_time(kprof, terminal, spawn):
    terminal.start("--wall", "--last", "100ms", "-d", 1, "-p", spawn("sleep", 100).pid)
    terminal.wait_for("^status=0")
    assert "all of this profile began earlier" in terminal.screen()
    recording, = kprof.folder.glob("kprof-sleep-*.pb.zst")
    assert kprof("report", recording).folded.total > 50_000


def test_live_line_keeps_clear_of_a_commands_output(terminal):
    before = terminal.state()
    script = "seq 40; printf ask:; read a; echo got $a; cat"
    terminal.start("-o", "out.txt", "--", "sh", "-c", script)
    terminal.wait_for(r"^40\nask:\nSampling sh: .*Ctrl-C stops.$")
    terminal.press("yes", "Enter")
    terminal.wait_for(r"^40\nask:yes\ngot yes\n\nSampling")
    terminal.press("C-c")
    terminal.wait_for("^status=130\nprompt>")
    assert "Sampling" not in terminal.screen() and terminal.state() == before


def test_top_sorts_filters_opens_pauses_saves_and_restores(kprof, terminal, spawn):
    target = spawn(build_workload("capture/tasks.c"), "pair", ready="ready")
    before = terminal.state()
    terminal.start("top", "-p", target.pid, "--interval", "200ms", "-F", 499)
    terminal.wait_for(r"MODULE\n.* (light|heavy) +tasks\n.* (light|heavy) +tasks$")
    terminal.press("p")
    samples = terminal.wait_for(r"^PAUSED .*: ([\d,]+) samples")[1]
    target.send_signal(signal.SIGSTOP)
    terminal.press("s")
    terminal.wait_for(r"^Sorted by total\n(.*\n)+ +0\.00% .* main ")
    terminal.press("/", "HEAV", "Enter")
    terminal.wait_for(r"filter: HEAV\n.*\n.* heavy +tasks\n\n")
    terminal.press("Enter")
    terminal.wait_for(r"total [\d.]+%: heavy\n.*\nCallers\n100\.00% .* main +tasks\nCallees")
    terminal.press("Enter")
    terminal.wait_for(r": main\n(.*\n)+Callees\n.* heavy ")
    terminal.press("Left", "Left", "Left", "w")
    recording = terminal.wait_for(r"Wrote \S+\.html, (\S+)")[1]
    assert f"{kprof('report', recording).folded.total:,}" == samples

    for columns, rows in ((5, 2), (50, 10), (100, 30)):
        terminal.tmux("resize-window", "-x", columns, "-y", rows)
        terminal.press("Down")
        terminal.wait_for(rf"\A(.*\n){{{rows - 1}}}q qu")
    terminal.press("q")
    terminal.wait_for("^status=0\nprompt>")
    assert terminal.state() == before


def test_top_restores_the_terminal_after_a_signal_or_an_error(terminal, spawn):
    before = terminal.state()
    terminal.start("top", "-p", spawn("sleep", 100).pid)
    terminal.wait_for("No samples yet")
    terminal.press("C-c")
    terminal.wait_for("^status=0\nprompt>")
    terminal.start("top", "-p", 4194305)
    terminal.wait_for("^kprof: .*4194305.*\nstatus=1\nprompt>")
    assert terminal.state() == before


def test_top_prints_tables_of_the_recent_past_into_a_pipe(kprof):
    script = f"{build_workload('hot.c')} 0.3; echo ended; exec cat"
    printed = kprof.folder / "printed"
    with open(printed, "w") as stdout:
        running = kprof.start("top", "--interval", "100ms", "--window", "200ms", "--", "sh", "-c",
                              script, stdin=subprocess.PIPE, stdout=stdout)
    wait_for(lambda: "ended" in running.stderr, "hot to end")
    # Two more tables may have its samples as new ones. The next four last the window at least.
    goal = printed.read_text().count("in the last") + 6
    wait_for(lambda: printed.read_text().count("in the last") >= goal, "more tables")
    running.process.stdin.close()
    running.wait()
    text = printed.read_text()
    tables = text.strip().split("\n\n")
    assert len(tables) > 3 and "\x1b" not in text and "ready" not in text
    assert any(re.search(r"% .* hot +hot$", table, re.M) for table in tables)
    assert " hot" not in tables[-1]


def test_top_browses_a_saved_profile_and_a_key_brings_the_runtime_back(kprof, terminal):
    script = "def count(): sum(n for n in range(3000000))\ncount()"
    kprof("-o", "run.pb.zst", "--", "/usr/bin/python3", "-c", script)
    before = terminal.state()
    terminal.start("top", "run.pb.zst", "--threads")
    terminal.wait_for(r"FUNCTION.*\n.* count\S* \(<string>\)")
    terminal.press("/", "Py_Run", "Enter")
    terminal.wait_for("Nothing matches")
    terminal.press("r")
    terminal.wait_for(" Py_RunMain ")
    terminal.press("C-c")
    terminal.wait_for("^status=")
    assert terminal.state() == before


def test_a_key_shows_the_next_source(kprof, terminal):
    kprof("-e", "cpu-clock", "--resident", "-o", "run.pb.zst", "--",
          build_workload("touch_pages.c"), 8192)
    terminal.start("top", "run.pb.zst")
    terminal.wait_for("Sorted by self of cpu")
    terminal.press("t")
    terminal.wait_for(r"Sorted by self of resident.*\n.*\n.* 3\d\.\d\d MiB .* touch ")


def test_a_long_name_loses_its_package_at_80_columns(kprof, terminal):
    name = "org.example.shop.checkout.payment.internal.CardGateway.authorise"
    (kprof.folder / "long.folded").write_text(f"java;{name} (CardGateway.java) 10\n")
    terminal.tmux("resize-window", "-x", 80, "-y", 24)
    row = r"\.\.CardGateway\.authorise \(CardGateway\.java\) *\n"
    terminal.start("report", "long.folded")
    terminal.wait_for(rf"\d  {row}(.*\n)*status=0")
    terminal.start("report", "long.folded", "-f", "tree")
    terminal.wait_for(rf"\| {row}(.*\n)*status=0")
    terminal.start("top", "long.folded")
    terminal.wait_for(rf"{row}(.*\n)*q quit")
