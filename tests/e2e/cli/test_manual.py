"""The manual names only what the program has, and its links lead somewhere."""

import re

from harness import ROOT
from harness.manual import PAGES, anchors, code_spans, command_lines

# Options of other programs, which the manual mentions.
FOREIGN_OPTIONS = {
    "--call-graph", "--cpu-prof", "--feature-gates", "--fix", "--hot-cold-splitting", "--icf",
    "--no-bpf-event", "--perf-basic-prof", "--perf-prof", "--with-tail-call-interp",
}


def test_every_command_line_parses(kprof):
    lines = {tuple(words): page.name for page in PAGES for words in command_lines(page.read_text())}
    assert len(lines) > 80
    refused = []
    for words, page in lines.items():
        # Options and their values are parsed up to --help, and then nothing runs.
        options = words[:words.index("--")] if "--" in words else words
        done = kprof(*options, "--help", status=None)
        if done.status or not re.search("Usage:|Commands:", done.stdout):
            refused.append((page, " ".join(words), done.stderr))
    assert refused == []


def test_every_option_exists(kprof):
    known = set(re.findall(r"--[\w-]+", kprof("help", "--bash-completion").stdout))
    named = {(page.name, found[0]) for page in PAGES for span in code_spans(page.read_text())
             if (found := re.match(r"--[a-z][\w-]+", span))}
    assert len(named) > 100
    assert {pair for pair in named if pair[1] not in known | FOREIGN_OPTIONS} == set()


def test_every_cause_key_and_metric_exists():
    """Such a name has an underscore, and starts a row of a table that is headed so."""
    source = "".join(path.read_text() for pattern in ("*.c", "*.def")
                     for path in (ROOT / "user").rglob(pattern))
    named = set()
    for page in PAGES:
        for rows in re.findall(r"^\| (?:cause|key|metrics)\b.*\n((?:\|.*\n)+)", page.read_text(),
                               re.M):
            for cell in re.findall(r"^\|(.*?)\|", rows, re.M):
                named.update(name for name in code_spans(cell) if "_" in name)
    assert {"max_depth", "named_frames", "store_bytes"} < named
    assert named - set(re.findall(r'"(?:kprof_)?(\w+)\\?"', source)) == set()


def test_every_link_leads_somewhere():
    broken = []
    for page in PAGES:
        for link in re.findall(r"\]\((?!https?:)([^)]+)\)", page.read_text()):
            path, _, fragment = link.partition("#")
            target = page.parent / path if path else page
            if not target.exists() or fragment and fragment not in anchors(target.read_text()):
                broken.append((page.name, link))
    assert broken == []


def test_the_entry_page_lists_every_page():
    entry = (ROOT / "docs/README.md").read_text()
    assert [page.name for page in (ROOT / "docs").glob("*.md")
            if page.name != "README.md" and f"]({page.name})" not in entry] == []
