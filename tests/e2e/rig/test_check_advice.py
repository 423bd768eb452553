"""scripts/check-advice.py finds what no test follows or provokes; unknown causes are refused."""

import pytest

from harness import ROOT, run
from harness.causes import parse_stats

SOURCE = r'''
/* "a comment: use nothing" */
int fail(void) { return error_set("%" PRIu64 " Hz is too fast: use -F %d, "
                                  "or run kprof later", hz, limit); }
const char *fact = "the file is gone: it was deleted";
'''
CAUSES = 'CAUSE(TOO_FAST, "too_fast", LOST,\n      "it was too fast")\n'
WHOLE = 'Advice("use -F {}, or run kprof later"); causes["too_fast"]'


@pytest.mark.parametrize("test, source, faults", [
    (WHOLE, "", []),
    ('Advice("use -F {}"); causes["too_fast"]', "", ["no test follows 'or run kprof later'"]),
    (WHOLE, '"; to see more, pass -v"', ["no test follows 'to see more, pass -v'"]),
    (WHOLE + '; Advice("use -G")', "", ["no message has the advice 'use -G'"]),
    (WHOLE, '"elsewhere: use -F %d, or run kprof later"', ["2 messages", *["no test follows"] * 4]),
    ('Advice("use -F {}, or run kprof later")', "", ["no test provokes too_fast"]),
], ids=["whole", "one of two", "new advice", "stale claim", "ambiguous claim", "cause"])
def test_check_tells_what_is_untested(tmp_path, test, source, faults):
    for name, text in {"user/base/cause.def": CAUSES, "user/a.c": SOURCE + source,
                       "tests/test_a.py": test}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    told = run(ROOT / "scripts/check-advice.py", cwd=tmp_path, status=int(bool(faults))).stdout
    assert len(told.splitlines()) == len(faults), told
    assert all(fault in line for fault, line in zip(faults, told.splitlines())), told


@pytest.mark.parametrize("ask", [
    lambda causes, name: causes[name], lambda causes, name: causes.get(name),
    lambda causes, name: name in causes,
], ids=["index", "get", "in"])
def test_cause_that_does_not_exist_is_refused(ask):
    causes = parse_stats('{"causes": {"ring_full": 2}}')["causes"]
    assert ask(causes, "ring_full") and not ask(causes, "max_depth")
    with pytest.raises(AssertionError, match="no cause called 'table_full'"):
        ask(causes, "table_full")
