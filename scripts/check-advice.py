#!/usr/bin/python3
"""Fails if kprof can print advice that no test follows, or has a cause that no test names.

Advice is found by its grammar: a clause of a message that gives an order ("...: use -F 99") or a
guess ("did you mean"). A test claims it with Advice("use -F {}") from tests/harness/advice.py, or
CHECK_ADVICE() in C, either of which fails unless kprof really printed it. `{}` stands for what the
source fills in. Where several messages share a clause, each needs a claim that quotes enough of
its message to tell it from the others.

Run it at the top of the tree. --list shows all advice, and where it is claimed.
"""

import ast
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

VERBS = """
add ask boot build change check choose chmod close compare convert copy create decompress delete
download drop enable end export find fix free give grant have increase install join keep leave let
link load look lower make mount move name narrow open pass pick press push put raise read rebuild
record reduce reload remove rename repeat restart retry run save see select send set shorten show
start stop sudo supply take try turn type unpack unset update upgrade use wait widen write
"""
ORDER = re.compile(rf"(?:\{{\}}|(?:or|and|then|so|else) |(?:to|for|if) [^,]+, )*"
                   rf"(?:{'|'.join(VERBS.split())}|did you mean) ", re.I)
# A command to type, after the colon of a message.
COMMAND = re.compile(r"(?:\S+ .*\| |kprof (?:record|report|diff|cache|agent|top|-))")
CLAUSE_END = re.compile(r"([:;.?] |, (?=or )|, (?=then )| \((?=see ))")

# Clauses that only look like orders.
NOT_ADVICE = {
    "Open file descriptors", "have a cut stack", "have unnamed frames", "narrow frames",
    "or use a rule that kprof cannot follow", "see raw_symbol",
    "free of the fault fixed by 8b62645b09f8",
}

STRING = r'"(?:\\.|[^"\\\n])*"'
C_TOKEN = re.compile(rf"/\*.*?\*/|'(?:\\.|[^'\\])'|"
                     rf"({STRING}(?:[\s\\]*(?:{STRING}|[A-Z]\w*\b(?!\()))*)", re.S)
C_FORMAT = re.compile(r"%[-+ #0-9.*]*(?:hh?|ll?|z)?[a-zA-Z]")
# What --help prints describes options, and answers no failure.
C_HELP = re.compile(r"^(?:static )?const struct (?:option_spec|command_example|command) [^;(]*= \{"
                    r".*?^\};", re.S | re.M)
JS_TOKEN = re.compile(rf"/\*.*?\*/|//[^\n]*|((?:(?:{STRING}|`[^`]*`)(?:\s*\+\s*)?)+)", re.S)


@dataclass(frozen=True)
class Text:
    place: str  # FILE:LINE
    words: str  # with {} for what is filled in


def c_words(literal: str) -> str:
    """Joins adjacent strings. A macro among them is filled in, like a conversion."""
    literal = re.sub(r'"\s*PRI\w+', 'd"', literal)
    parts = re.findall(rf"{STRING}|[A-Z]\w*", literal)
    joined = "".join(part[1:-1] if part[0] == '"' else "{}" for part in parts)
    joined = C_FORMAT.sub("{}", joined.replace("%%", "\0")).replace("\0", "%")
    return re.sub(r"(\{\})+", "{}", re.sub(r"\\(.)", r"\1", joined.replace("\\n", "")))


def js_words(literal: str) -> str:
    parts = re.findall(rf"{STRING}|`[^`]*`", literal)
    return re.sub(r"\$\{[^}]*\}", "{}", "".join(part[1:-1] for part in parts))


def messages(path: Path) -> Iterator[Text]:
    source = path.read_text()
    token, words = (JS_TOKEN, js_words) if path.suffix == ".js" else (C_TOKEN, c_words)
    source = C_HELP.sub(lambda match: "\n" * match[0].count("\n"), source)
    for match in token.finditer(source):
        if match[1]:
            yield Text(f"{path}:{source.count(chr(10), 0, match.start()) + 1}", words(match[1]))


def advice_in(message: str) -> Iterator[str]:
    """Its clauses that tell the reader what to do."""
    parts = CLAUSE_END.split(message)
    is_advice = False
    for before, clause in zip(["", *parts[1::2]], parts[::2]):
        clause = clause.strip().rstrip(".?")
        is_order = bool(ORDER.match(clause)) and not clause.split()[0].isupper()
        is_command = before == ": " and bool(COMMAND.match(clause))
        goes_on = is_advice and before == ", " and clause != "or"
        is_advice = (is_order or is_command or goes_on) and clause not in NOT_ADVICE
        if is_advice:
            yield clause


def claims(path: Path) -> Iterator[Text]:
    source = path.read_text()
    if path.suffix == ".py":
        for node in ast.walk(ast.parse(source)):
            if (isinstance(node, ast.Call) and getattr(node.func, "id", "") == "Advice"
                    and isinstance(node.args[0], ast.Constant)):
                yield Text(f"{path}:{node.lineno}", node.args[0].value)
        return
    for match in re.finditer(rf"\b(?:CHECK_ADVICE|checkAdvice)\([^;\"]*((?:{STRING}\s*)+)\)",
                             source):
        yield Text(f"{path}:{source.count(chr(10), 0, match.start()) + 1}", c_words(match[1]))


def files(top: str, *suffixes: str) -> list[Path]:
    return [path for path in sorted(Path(top).rglob("*"))
            if path.suffix in suffixes and "node_modules" not in path.parts]


def test_files() -> list[Path]:
    """Those that assert: fuzzers' seeds, workloads and helpers do not count."""
    return [path for path in files("tests", ".py", ".c", ".js")
            if path.name.startswith("test_") or path.parent.name == "web"]


def quoted_by(claim: str, wordings: set[str]) -> dict[str, str]:
    """The messages that a claim may mean, and the part of each that it quotes."""
    if claim in wordings:
        return {claim: claim}
    # A test may also take a constant from the message.
    loose = re.compile(r"\S+".join(map(re.escape, claim.split("{}"))))
    return ({words: claim for words in wordings if claim in words}
            or {words: match[0] for words in wordings if (match := loose.search(words))})


def advice_faults(lists: bool) -> Iterator[str]:
    found = [message for path in files("user", ".c", ".h", ".def", ".js")
             for message in messages(path) if any(advice_in(message.words))]
    wordings = {message.words for message in found}
    claimed: dict[str, list[Text]] = {}
    for claim in (claim for path in test_files() for claim in claims(path)):
        meant = quoted_by(claim.words, wordings)
        if len(meant) == 1:
            words, part = meant.popitem()
            claimed.setdefault(words, []).append(Text(claim.place, part))
        elif meant:
            yield f"{claim.place}: {len(meant)} messages have '{claim.words}'; quote more of one"
        else:
            yield f"{claim.place}: no message has the advice '{claim.words}'"
    for message in found:
        for clause in advice_in(message.words):
            tests = [claim.place for claim in claimed.get(message.words, [])
                     if clause in claim.words]
            if not tests:
                yield f"{message.place}: no test follows '{clause}' in '{message.words}'"
            elif lists:
                print(f"{message.place}: {clause} ({', '.join(tests)})")


def cause_faults() -> Iterator[str]:
    causes = re.findall(r'^CAUSE\((\w+), "(\w+)"', Path("user/base/cause.def").read_text(), re.M)
    tests = "".join(path.read_text() for path in test_files())
    for identifier, name in causes:
        if not re.search(rf'\bCAUSE_{identifier}\b|"{name}"', tests):
            yield f"user/base/cause.def: no test provokes {name}"


def main() -> int:
    faults = [*advice_faults("--list" in sys.argv[1:]), *cause_faults()]
    for fault in faults:
        print(fault)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
