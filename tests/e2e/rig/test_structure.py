"""Rules for the source tree that no compiler or linter holds it to."""

import re
from collections import defaultdict

from harness import BUILD, ROOT, run

# The walk's code is shared, and BPF and userspace each supply its way to read memory.
DEFINED_BY_EACH_HOST = {"unwind_memory"}


def test_no_two_headers_define_a_type_of_one_name():
    homes = defaultdict(set)
    for top in "user", "bpf", "include":
        for path in (ROOT / top).rglob("*.h"):
            for name in re.findall(r"^(?:struct|union|enum) (\w+) {", path.read_text(), re.M):
                homes[name].add(str(path.relative_to(ROOT)))
    assert homes["profile"] == {"user/profile/profile.h"}
    assert {name for name, paths in homes.items() if len(paths) > 1} == DEFINED_BY_EACH_HOST


def test_no_two_files_call_each_other():
    sources = [path.relative_to(ROOT) for path in (ROOT / "user").rglob("*.c")]
    listing = run("nm", "-A", "-P", "-g", *(path.with_suffix(".o") for path in sources),
                  cwd=BUILD / "obj").stdout
    symbols = re.findall(r"^(\S+)\.o: (\S+) (\w)", listing, re.M)
    homes = {name: file for file, name, kind in symbols if kind == "T"}
    calls = {(file, homes[name]) for file, name, kind in symbols if kind == "U" and name in homes}
    assert ("user/recorder/recorder", "user/recorder/drain") in calls
    assert not {(a, b) for a, b in calls if a < b and (b, a) in calls}
