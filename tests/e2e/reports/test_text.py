"""Reading in a terminal: the tree, callers and callees, the table's order, and who is busy."""

import os
import re

import pytest

from harness import build_workload

CALLS = """\
db;main;commit;flush;fdatasync 50
db;main;commit;log 10
db;main;checkpoint;fdatasync;sys_fsync_[k] 25
db;main;parse;parse;log 15
"""


@pytest.fixture
def calls(kprof):
    (kprof.folder / "calls.folded").write_text(CALLS)
    return "calls.folded"


def rows(result):
    """The lines after the total, with one space between cells."""
    return [" ".join(line.split()) for line in result.stdout.splitlines()[1:]]


def test_tree_goes_from_the_root_with_the_largest_child_first(kprof, calls):
    assert rows(kprof("report", calls, "-f", "tree")) == [
        "TOTAL% TOTAL SELF% SELF FUNCTION",
        "100.00% 100 0.00% 0 db",
        "100.00% 100 0.00% 0 | main",
        "60.00% 60 0.00% 0 | | commit",
        "50.00% 50 0.00% 0 | | | flush",
        "50.00% 50 50.00% 50 | | | | fdatasync",
        "10.00% 10 10.00% 10 | | | log",
        "25.00% 25 0.00% 0 | | checkpoint",
        "25.00% 25 0.00% 0 | | | fdatasync",
        "25.00% 25 25.00% 25 | | | | sys_fsync_[k]",
        "15.00% 15 0.00% 0 | | parse",
        "15.00% 15 0.00% 0 | | | parse",
        "15.00% 15 15.00% 15 | | | | log",
    ]


def test_reversed_tree_goes_from_the_leaves_and_n_keeps_the_largest(kprof, calls):
    assert rows(kprof("report", calls, "-f", "tree", "--reverse", "-n", 7)) == [
        "TOTAL% TOTAL FUNCTION", "50.00% 50 fdatasync", "50.00% 50 | flush",
        "50.00% 50 | | commit", "50.00% 50 | | | main", "50.00% 50 | | | | db", "25.00% 25 log",
        "25.00% 25 sys_fsync_[k]", "... and 11 more"]


def test_tree_of_the_deepest_stack_has_short_lines(kprof):
    (kprof.folder / "deep.folded").write_text(";".join(["f"] * 65536) + " 1\n")
    lines = kprof("report", "deep.folded", "-f", "tree").stdout.splitlines()
    assert len(lines) == 2 + 65536 and max(map(len, lines)) < 120
    assert lines[-1].endswith("+65504 " + "| " * 31 + "f")


def test_callers_takes_a_unique_part_of_a_name(kprof, calls):
    assert rows(kprof("report", calls, "--callers", "datas")) == [
        "SELF% SELF TOTAL% TOTAL FUNCTION", "50.00% 50 75.00% 75 fdatasync", "",
        "TOTAL% TOTAL CALLERS", "50.00% 50 flush", "25.00% 25 checkpoint", "",
        "TOTAL% TOTAL CALLEES", "25.00% 25 sys_fsync_[k]"]
    assert "'fdatasync', 'sys_fsync_[k]'" in kprof("report", calls, "--callers", "sync",
                                                   status=1).stderr
    assert "did you mean 'commit'?" in kprof("report", calls, "--callers", "comit", status=1).stderr


def test_callers_in_a_tree_go_up_to_the_root(kprof, calls):
    assert rows(kprof("report", calls, "--callers", "log", "-f", "tree"))[3:] == [
        "TOTAL% TOTAL CALLERS", "15.00% 15 parse", "15.00% 15 | parse", "15.00% 15 | | main",
        "15.00% 15 | | | db", "10.00% 10 commit", "10.00% 10 | main", "10.00% 10 | | db"]


def test_diff_sorts_by_self_also_where_only_a_total_is_beyond_noise(kprof):
    for name, count in (("old", 100), ("new", 130)):
        lines = [f"app;serve;step{i} {count + 5 * i * (name == 'new')}" for i in range(4)]
        lines += [f"app;idle{i} 100" for i in range(20)]
        (kprof.folder / name).write_text("\n".join(lines))

    def first(*options):
        return kprof("diff", "old", "new", "-n", 1, *options).stdout.splitlines()[-2].split()[-1]

    assert (first(), first("--sort", "self")) == ("serve", "step3")


def test_table_sorts_by_total(kprof, calls):
    names = [row.split()[-1] for row in rows(kprof("report", calls, "--sort", "total"))[1:6]]
    assert names == ["db", "main", "fdatasync", "commit", "flush"]


def test_diff_has_the_tree_the_callers_and_the_order_too(kprof, calls):
    (kprof.folder / "later.folded").write_text(CALLS.replace("fdatasync 50", "fdatasync 150"))

    def diff(*options):
        return rows(kprof("diff", calls, "later.folded", *options))

    assert "60.00% 80.00% +20.00 | | commit" in diff("-f", "tree")
    assert "50.00% 75.00% +25.00 flush" in diff("--callers", "fdatasync")
    assert diff("--sort", "self")[4].endswith("fdatasync")
    assert diff("--sort", "total")[4].endswith("flush")


def test_callers_take_a_method_before_its_blocks_and_a_block_before_a_longer_name(kprof):
    (kprof.folder / "ruby.folded").write_text(
        "main;Shop::Cart#total (cart.rb);block in Shop::Cart#total (cart.rb) 5\n"
        "main;block in Shop#serve (shop.rb);Shop#serve_one (shop.rb) 5\n")

    def found(name):
        return rows(kprof("report", "ruby.folded", "--callers", name))[1].split(None, 4)[4]

    assert found("total") == found("Cart#total") == "Shop::Cart#total (cart.rb)"
    assert found("serve") == "block in Shop#serve (shop.rb)"


def test_top_prints_a_saved_profile_into_a_pipe(kprof, calls):
    assert rows(kprof("top", calls, "-n", 1))[1] == "50.00% 50 75.00% 75 fdatasync"
    assert "--pid is not for a saved profile" in kprof("top", calls, "-p", 1, status=2).stderr
    assert "cannot open absent.pb.zst" in kprof("top", "absent.pb.zst", status=1).stderr


def test_record_groups_by_a_label_as_report_does(kprof):
    groups = ("--group-by", "host", "--group-by", "process")
    live = kprof(*groups, "-o", "-", "-o", "run.pb.zst", "--", build_workload("hot.c"), 0.1)
    assert live.folded.share(f"host={os.uname().nodename}", "process=hot") == 1
    assert "--group-by" not in live.stderr
    assert live.stdout == kprof("report", "run.pb.zst", *groups).stdout
    assert "no sample has the label 'pod'" in \
        kprof("--group-by", "pod", "--", build_workload("hot.c"), 0.1).stderr


def test_waits_are_listed_by_their_call_and_threads_by_their_work(kprof):
    kprof("--wall", "-o", "run.pb.zst", "--", build_workload("waits/named.c", "-pthread"))
    table = kprof("report", "run.pb.zst", "--threads", "-f", "table").stdout
    who, waits, running = table.split("\n\n")
    assert re.findall(r"\| (\w+)/\d+", who)[0] == "worker"
    assert re.search(r"^ .* RowLockAcquire +\S*futex\S* +update_row < client", waits, re.M)
    assert re.search(r"^ .* read +\S*pipe\S* +next_request < listener", waits, re.M)
    assert running.splitlines()[0] == "On a CPU:" and "futex_wait" not in running.splitlines()[2]
    assert "WAITED IN" not in kprof("report", "run.pb.zst", "--sort", "self").stdout
    assert "update_row" in kprof("annotate", "--no-code", "date_ro", "run.pb.zst").stdout
