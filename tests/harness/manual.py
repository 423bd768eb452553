"""The manual's pages, and what they quote."""

import re
import shlex

from .paths import ROOT

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]

SHELL_OPERATOR = re.compile(r"[|&;<>]+")


def code_spans(text):
    """What stands in backticks. A span may go over a line's end."""
    prose = re.sub(r"^```.*?^```", "", text, flags=re.S | re.M)
    return [" ".join(span.split()) for span in re.findall(r"(?<!`)`([^`]+)`(?!`)", prose)]


def command_lines(text):
    """The arguments of each kprof command, up to a pipe or a redirection."""
    lines = re.findall(r"^    (?:\$ )?(.*)", text.replace("\\\n", ""), re.M)
    for line in lines + code_spans(text):
        if found := re.match(r"(?:sudo (?:.* )?)?(?:build/)?kprof (?=[-a-z])(.*)", line):
            words = shlex.shlex(found[1], posix=True, punctuation_chars=True)
            words.whitespace_split = True
            arguments = []
            for word in words:
                if SHELL_OPERATOR.fullmatch(word):
                    break
                arguments.append("1234" if word == "PID" else word)
            yield arguments


def anchors(text):
    """The fragments that lead to its headings, as GitHub makes them."""
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-")
            for heading in re.findall(r"^#+ (.*)", text, re.M)}
