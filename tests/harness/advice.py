"""Advice that a test takes from kprof's output and follows.

scripts/check-advice.py holds every piece of advice in the source to an Advice("...") in some test.
"""

import os
import re
import subprocess

from .paths import KPROF
from .process import run


class Advice:
    """Words of one of kprof's messages, with {} for each thing that kprof fills in."""

    def __init__(self, words):
        self.words = words
        parts = [re.escape(part) for part in words.split("{}")]
        gaps = [r"(.*?)" if before and after else r"([^\s?]+)" if before else r"(\S*)"
                for before, after in zip(parts, parts[1:])]
        self._pattern = re.compile("".join(part + gap for part, gap in zip(parts, [*gaps, ""])))

    def is_in(self, output):
        return bool(self._pattern.search(output))

    def taken_from(self, output):
        """What kprof filled in. It fails unless the advice is there."""
        match = self._pattern.search(output)
        assert match, f"kprof did not advise '{self.words}':\n{output}"
        return match.groups()

    def given_for(self, cause, result):
        """The same for a recording, in which it must stand on the line about that cause."""
        assert result.stats["causes"][cause], result
        about = result.stats["causes"].description(cause)
        lines = [line for line in result.stderr.splitlines() if about in line]
        assert lines, f"the summary does not tell of {cause}:\n{result.stderr}"
        return self.taken_from(lines[0])

    def __repr__(self):
        return self.words


class Case:
    """A shell command that earns some advice, and one command for each way to follow it.

    In those, {0}, {1} and so on are what kprof filled in, and {again} is the first command.
    """

    def __init__(self, advice, provoke, *follow):
        assert follow
        self.advice, self._provoke, self._follow = advice, provoke, follow

    def check(self, shell):
        """`shell` runs a script, and returns its status and all that it printed."""
        values = self.advice.taken_from(shell(self._provoke)[1])
        for script in self._follow:
            script = script.format(*values, again=self._provoke)
            status, output = shell(script)
            assert status == 0 and not self.advice.is_in(output), f"{script}: {status}\n{output}"

    def __repr__(self):
        return re.sub(r"\W+", "_", self.advice.words)[:60]


# hiding PATH COMMAND...: runs the command where that folder or file is empty.
# unwrap: joins the lines into which a message was broken for a terminal.
SHELL_FUNCTIONS = """
hiding() { unshare -m sh -c 'if [ -d "$0" ]; then mount -t tmpfs none "$0"
                             else mount --bind /dev/null "$0"; fi && exec "$@"' "$@"; }
unwrap() { tr -s '\\r\\n ' ' '; }
as_nobody() { setpriv --reuid=65534 --regid=65534 --clear-groups "$@"; }
"""


def host_shell(kprof, **variables):
    """A shell for Case.check(), in the test's folder and with `kprof` on its PATH."""
    programs = kprof.folder / "home/bin"
    programs.mkdir()
    (programs / "kprof").symlink_to(KPROF)
    env = {**kprof.env, "PATH": f"{programs}{os.pathsep}{kprof.env['PATH']}",
           **{name: str(value) for name, value in variables.items()}}

    def shell(script):
        done = run("bash", "-e", "-o", "pipefail", "-c", SHELL_FUNCTIONS + script, status=None,
                   cwd=kprof.folder, env=env, stderr=subprocess.STDOUT, errors="replace")
        return done.returncode, done.stdout
    return shell
