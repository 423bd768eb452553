"""kprof report, checked against go tool pprof and flamegraph.pl."""

import gzip
import re
import shutil
import socket
import xml.etree.ElementTree as ElementTree
from collections import Counter

import pytest

from harness import FLAMEGRAPH_PL, KPROF, ROOT, Folded, Kprof, build_workload, go_pprof, run

TEXT = "app;main;parse;read_[k] 30\napp;main;parse 10\napp;main;draw;blend_[i] 60\n"


def pprof_top(path, *options):
    """The total, and each function's self and total value, by go tool pprof."""
    text = run(go_pprof(), "-top", "-nodefraction=0", "-symbolize=none", *options,
               path).stdout
    rows = re.findall(r"^ *(\d+)\w* +\S+% +\S+% +(\d+)\w* +\S+% +(.+?)(?: \(\S*inline\))?$", text,
                      re.M)
    return (int(re.search(r"of (\d+)\w* total", text)[1]),
            {name: (int(own), int(total)) for own, total, name in rows})


def folded_top(folded, skip=0):
    own, total = Counter(), Counter()
    for stack, count in folded.stacks.items():
        own[stack[-1]] += count
        total.update(dict.fromkeys(stack[skip:], count))
    return folded.total, {name: (own[name], total[name]) for name in total}


def table_top(text):
    rows = re.findall(r"^ *\S+% +(\d+) +\S+% +(\d+)  (.+?)(?:  .*)?$", text, re.M)
    return (int(re.match(r"Total: (\d+)", text)[1]),
            {name: (int(own), int(total)) for own, total, name in rows})


def named(top):
    """An interrupt can bring a frame without a name, for which each tool has its own words."""
    total, functions = top
    return total, {name: values for name, values in functions.items()
                   if name not in ("[unknown]", "<unknown>", "[[kernel]]")}


@pytest.fixture(scope="module")
def go_profiles(tmp_path_factory):
    folder = tmp_path_factory.mktemp("go")
    run(build_workload("go_profiles.go"), folder / "heap", folder / "cpu")
    return folder


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    """A run's own outputs. Its program is gone."""
    folder = tmp_path_factory.mktemp("recorded")
    shutil.copy(build_workload("hot.c"), folder)
    Kprof(folder).record("-o", "run.folded", "-o", "run.pb.zst", "-o", "run.pb.gz", "--",
                         folder / "hot", 0.2)
    (folder / "hot").unlink()
    return folder


def test_gos_profiles_give_the_figures_of_go_tool_pprof(kprof, go_profiles):
    for name, unit, choice in ("cpu", "ns", "cpu"), ("heap", "B", "alloc_space"):
        ours = kprof("report", go_profiles / name, "--plain", "--sample-type", choice).folded
        assert folded_top(ours) == pprof_top(go_profiles / name, f"-unit={unit}",
                                             f"-sample_index={choice}")
    in_use = kprof("report", go_profiles / "heap").folded
    assert in_use.count("main.keep") >= 1 << 20 and not in_use.count("main.waste")
    assert kprof("report", go_profiles / "cpu", "--label", "job=spin").folded.share(
        "runtime/pprof.Do") > 0.8
    refused = kprof("report", go_profiles / "heap", "--sample-type", "cpu", status=1)
    assert "only alloc_objects, alloc_space, inuse_objects, inuse_space" in refused.stderr


def test_a_recording_gives_the_runs_own_stacks_after_its_program_is_gone(kprof, recorded):
    text = (recorded / "run.folded").read_text()
    assert Folded(text).share("main", "hot") > 0.5
    for name in "run.pb.zst", "run.pb.gz", "run.folded":
        assert kprof("report", recorded / name).stdout == text
    by_host = kprof("report", recorded / "run.pb.zst", "--group-by", "host").folded
    assert by_host.share(f"host={socket.gethostname()}", "hot") == 1


def test_go_tool_pprof_opens_an_unpacked_recording_and_agrees_with_the_table(kprof, recorded):
    plain = kprof.folder / "run.pb"
    run("zstd", "-d", recorded / "run.pb.zst", "-o", plain)
    table = table_top(kprof("report", plain, "-f", "table", "--plain").stdout)
    assert table[1]["hot"][0] > 50
    for path in plain, recorded / "run.pb.gz":
        assert named(pprof_top(path, "-sample_index=samples")) == named(table)
    addresses = re.findall(r"^ *\d+: (0x\w+) M=", run(go_pprof(), "-raw", plain).stdout,
                           re.M)
    assert addresses and max(int(address, 16) for address in addresses) < 1 << 32


def test_text_and_a_recording_of_one_process_merge_into_the_same_stacks(kprof, recorded):
    once = Folded((recorded / "run.folded").read_text())
    both = kprof("report", recorded / "run.folded", recorded / "run.pb.zst", "-f", "table")
    assert table_top(both.stdout)[1]["hot"] == tuple(2 * n for n in folded_top(once, 1)[1]["hot"])


def test_files_are_chosen_by_time(kprof, recorded):
    assert kprof("report", recorded / "run.pb.zst", "--since", "1h").folded.total
    late = kprof("report", recorded / "run.pb.zst", "--until", "1h")
    assert not late.stdout and "no samples match" in late.stderr
    assert "does not say when" in kprof("report", recorded / "run.folded", "--since", "1h",
                                        status=1).stderr


@pytest.mark.parametrize("choice, told", [
    ("--label process=hto", "no sample has process=hto; the nearest is 'hot'; its values are hot"),
    ("--label proces=hot", "the nearest is 'process'; the labels are host, profile_type, "),
    ("--label process=hot --label process=cold", "no sample has process=cold; its values are hot"),
    ("--group-by thraed", "the nearest is 'thread'; the labels are host, "),
    ("--until 2020-01-01T00:00:00Z", "until 2020-01-01 00:00:00 +0000; the nearest started at 2"),
])
def test_a_choice_that_matches_nothing_is_told_what_there_is(kprof, recorded, choice, told):
    for command in ["report"], ["diff", recorded / "run.pb.zst"]:
        assert told in kprof(*command, recorded / "run.pb.zst", *choice.split(), status=None,
                             env={"TZ": "UTC"}).stderr


def test_text_in_microseconds_is_not_added_to_samples(kprof, recorded):
    refused = kprof("report", "-", recorded / "run.pb.zst", input="a 525253\nb 484848\n", status=1)
    assert "look like times or periods" in refused.stderr


def test_each_source_of_a_recording_is_a_sample_type_here_and_in_go_tool_pprof(kprof):
    source = """string_table: ["", "samples", "count", "cpu", "nanoseconds", "resident_samples",
                               "resident", "bytes", "fill"]
        sample_type { type: 1 unit: 2 } sample_type { type: 3 unit: 4 }
        sample_type { type: 5 unit: 2 } sample_type { type: 6 unit: 7 }
        function { id: 1 name: 8 } location { id: 1 line { function_id: 1 } }
        sample { location_id: 1 value: [3, 3000, 0, 0] }
        sample { location_id: 1 value: [0, 0, 2, 8192] }
        kprof { version: 2 sources { period: 1000 } sources { measure: 1 period: 4096 } }"""
    (kprof.folder / "in").write_bytes(
        run("protoc-c", "--encode=pb.Profile", "user/format/pprof/profile.proto", cwd=ROOT,
            input=source.encode(), text=False).stdout)
    summed = kprof("report", "in", "in", "-o", "sum.pb.gz", "-o", "-")
    assert summed.stdout == "fill 6\n" and "--sample-type can also be resident" in summed.stderr
    assert kprof("report", "sum.pb.gz", "--sample-type", "resident").stdout == "fill 16384\n"
    assert pprof_top(kprof.folder / "sum.pb.gz", "-unit=ns")[0] == 6000
    assert pprof_top(kprof.folder / "sum.pb.gz", "-unit=B", "-sample_index=resident")[0] == 16384


def test_packed_files_and_standard_input_merge_without_root(kprof, public_dir):
    (public_dir / "a").write_bytes(gzip.compress(TEXT.encode()))
    (public_dir / "b").write_bytes(run("zstd", input=TEXT.encode(), text=False).stdout)
    shutil.copy(KPROF, public_dir)
    merged = run(public_dir / "kprof", "report", "a", "b", "-", input=TEXT, cwd=public_dir,
                 user=65534)
    assert Folded(merged.stdout).stacks == {s: 3 * n for s, n in Folded(TEXT).stacks.items()}
    assert merged.stderr == ""


def test_filters_reach_pprof_and_recordings(kprof):
    kprof("report", "-", "--focus", "parse", "-U", "-o", "x.pb.gz", "-o", "x.pb.zst", input=TEXT)
    assert pprof_top(kprof.folder / "x.pb.gz") == (
        40, {"parse": (40, 40), "main": (0, 40), "app": (0, 40)})
    assert kprof("report", "x.pb.zst").stdout == "app;main;parse 40\n"


@pytest.mark.parametrize("options", [[], ["--reverse"], ["--plain"]])
def test_flamegraph_pl_keeps_every_line_whatever_the_names(kprof, options):
    (kprof.folder / "in").write_bytes(b"worker 3;a\x1b[2J\x01<b>& 1\nhalf\xc3;job 7_[k] 2\n"
                                      b"x;job\t2.5 4\nx;y 8\n")
    drawn = run("perl", FLAMEGRAPH_PL, input=kprof("report", "in", *options).stdout)
    ElementTree.fromstring(drawn.stdout)
    assert "all (15 samples" in drawn.stdout and drawn.stderr == ""


def test_other_units_are_refused_by_name(kprof, go_profiles):
    for command in "report", "diff":
        refused = kprof(command, "cpu", "heap", "-o", kprof.folder / "x.folded", cwd=go_profiles,
                        status=1)
        assert ("cpu and heap: the units differ: cpu in nanoseconds, and inuse_space in bytes"
                in refused.stderr)
    assert not (kprof.folder / "x.folded").exists()


def test_a_refusal_names_the_inputs_that_disagree(kprof, recorded):
    (kprof.folder / "text").write_text(TEXT)
    shutil.copy(recorded / "run.pb.zst", kprof.folder / "run")
    kprof("-F", 500, "-o", "slow.pb.zst", "--", "true")
    kprof("-e", "page-faults", "-o", "faults.pb.zst", "--", "true")
    # Runs at two rates add up by time, which folded text does not have.
    for last, blamed in ("slow.pb.zst", "text"), ("faults.pb.zst", "run"):
        refused = kprof("report", "text", "run", last, status=1)
        assert f"cannot merge {blamed} and {last}: the units differ" in refused.stderr


@pytest.mark.parametrize("content, cause", [
    (b"", "it is empty"),
    (gzip.compress(TEXT.encode())[:-9], "cut off"),
    (b"PERFILE2\x68\0\0\0", "perf script"),
    (None, "No such file"),
], ids=["empty", "cut", "perf", "missing"])
def test_a_bad_file_gets_one_line_with_its_name_and_the_cause(kprof, content, cause):
    if content is not None:
        (kprof.folder / "bad.in").write_bytes(content)
    result = kprof("report", "-", "bad.in", input=TEXT, status=1)
    assert not result.stdout and result.stderr.count("\n") == 1
    assert "bad.in" in result.stderr and cause in result.stderr
