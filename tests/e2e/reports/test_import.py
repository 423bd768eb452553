"""Other tools' formats, in small files whose right result is known."""

import json

import pytest

PERF = """\
# ========
# hostname : web1
V8 Worker 7  10/11  [001] 50.000000:   1000 cycles:ppp:
\tffffffff81000010 vfs_read+0x1f ([kernel.kallsyms])
\t            1130 get+0x4 (inlined)
\t            1130 std::function<void (int)>::operator()+0x4 (/bin/app (deleted))
\t            2000 [unknown] (/lib/libz.so.1)
\t    7f0000000010 JS:*run /a.js:1:2+0x8 (/tmp/perf-10.map)

V8 Worker 7  10/11  [001] 51.000000: PERF_RECORD_LOST lost 5
              dd  12/12  [000] 52.500000:   3000 cycles:ppp:      401136 add (/bin/dd)
"""
BPFTRACE = """\
Attaching 1 probe...

@cpu[, , cat, 7]: 1
@cpu[
    read+20
    main+4
,\x20
    vfs_read+12
    entry_SYSCALL_64_after_hwframe+99
, cat, 7]: 5
@cpu[
\t7f12ab34 operator+(A, B)+3 (/bin/cat)
, , cat, 8]: 2
@other[
    main+4
]: 100
@total: 8
"""
BCC = """\
Sampling at 49 Hertz of all threads by user + kernel stack for 1 secs.

    vfs_read
    entry_SYSCALL_64_after_hwframe
    read
    -                my cat (7)
        5

    [Missed User Stack]
    -                dd (8)
        2
"""
MEMLEAK = """\
Attaching to pid 7, Ctrl+C to quit.
[09:00:05] Top 3 stacks with outstanding allocations:
\t16 bytes in 1 allocations from stack
\t\tfreed_later+0x6d [app]
[09:00:10] Top 3 stacks with outstanding allocations:
\taddr = 9480 size = 16
\t48 bytes in 3 allocations from stack
\t\t0x0000550000001130\toperator new[](unsigned long)+0x2f [libstdc++.so.6]
\t\t0x0000550000001240\t[unknown]
\t\t0x0000550000001350\tmain+0x4a [app]
\t4096 bytes in 1 allocations from stack
\t\tvfs_write [kernel]
"""


def speedscope(*profiles):
    frames = [{"name": "main"}, {"name": "work", "file": "src/a.py", "line": 3.0}]
    return json.dumps({"profiles": profiles, "shared": {"frames": frames}}, indent=1)


def evented(*events):
    return {"events": [{"at": at, "type": kind, "frame": frame} for kind, frame, at in events],
            "type": "evented", "unit": "milliseconds", "name": "events"}


def sampled(samples, weights, unit="none"):
    return {"weights": weights, "samples": samples, "type": "sampled", "unit": unit, "name": "s"}


def cpuprofile(samples=(3, 2, 3, 2, 2), deltas=(9, 100, 20, -5, 1005), root="(root)", last=()):
    def node(number, name, url, line, *children):
        return {"id": number, "children": children,
                "callFrame": {"functionName": name, "url": url, "lineNumber": line}}
    return json.dumps({"nodes": [node(3, "", "file:///a.js", 11.0, *last), node(1, root, "", -1, 2),
                                 node(2, "main", "file:///a.js", 0, 3)],
                       "samples": samples, "timeDeltas": deltas}, indent=1)


CASES = {
    "perf": (PERF, "V8 Worker 7;JS:*run /a.js:1:2_[j];[libz.so.1];std::function<void (int)>::"
                   "operator();get_[i];vfs_read_[k] 1000\ndd;add 3000\n"),
    "no-indent": ("a 1 cycles:\n1130 f (/a)\n1140 g (/a)\n\nb 2 cycles:\n1130 f (/a)\n",
                  "a;g;f 1\nb;f 1\n"),
    "tabs-as-spaces": ("a 1 cycles:\n\t            1130 f (/a)\n".expandtabs(), "a;f 1\n"),
    "some-periods": ("a 1 1.000: cpu-clock: 10 f\na 1 2.000: 7 cpu-clock: 20 g\n",
                     "a;f 1\na;g 7\n"),
    "bpftrace": (BPFTRACE, "cat 1\ncat;main;read;entry_SYSCALL_64_after_hwframe_[k];vfs_read_[k] 5"
                           "\ncat;operator+(A, B) 2\n"),
    "bcc": (BCC, "dd;[Missed User Stack] 2\n"
                 "my cat;read;entry_SYSCALL_64_after_hwframe_[k];vfs_read_[k] 5\n"),
    "stackcount": ("  b'tcp_send'\n  b'main'\n    b'nc' [7]\n    3\n\nDetaching...\n",
                   "nc;main;tcp_send 3\n"),
    "offwaketime": ("Tracing blocked time (us) by user + kernel off-CPU and waker stack\n\n"
                    "    waker:           my cat 7\n    write\n    entry_SYSCALL_64\n"
                    "    --               --\n    pipe_read\n    entry_SYSCALL_64\n    read\n"
                    "    target:          dd 8\n        50\n",
                    "dd;read;entry_SYSCALL_64;pipe_read;--;entry_SYSCALL_64;write;my cat 50\n"),
    "memleak": (MEMLEAK, "main;[unknown];operator new[](unsigned long) 48\nvfs_write_[k] 4096\n"),
    "sampled": (speedscope(sampled([[0], [0, 1], [], [0.0]], [1, 0.5, 9, 2])),
                "main 3\nmain;work (a.py) 0.5\n"),
    "evented": (speedscope(evented(("O", 0, 1), ("O", 1, 2), ("C", 1, 4.5), ("C", 0, 5)),
                           sampled([[0]], [1], "seconds")),
                "main 1001500\nmain;work (a.py) 2500\n"),
    "cpuprofile": (cpuprofile(), "main (a.js) 1020\nmain (a.js);<anonymous:12> (a.js) 100\n"),
    "async-profiler": ("run_[0] 1\nrun_[1] 2\nrun_[j] 4\nrun_[i] 8\n", "run_[j] 15\n"),
}


@pytest.mark.parametrize("name", CASES)
def test_a_file_reads_the_same_however_it_was_saved(kprof, name):
    text, folded = CASES[name]
    for saved in (text.encode(), text.replace("\n", "\r\n").encode("utf-8-sig"),
                  text.encode("utf-16"), f"\n\n{text}".rstrip().encode()):
        (kprof.folder / "in").write_bytes(saved)
        assert kprof("report", "in").stdout == folded
    kprof("report", "in", "-o", "kept.pb.zst")
    assert kprof("report", "kept.pb.zst").stdout == folded
    assert kprof("diff", "in", "kept.pb.zst", "--fail-above", 0.1).stdout
    kprof("report", "in", "-o", "in", "-f", "folded", status=2)


def test_perf_s_times_tasks_and_losses_are_kept(kprof):
    result = kprof("report", "-", "--from", "2s", "--threads", "--group-by", "host", input=PERF)
    assert result.stdout == "host=web1;dd;dd/12;add 3000\n" and "lost 5 records" in result.stderr
    assert kprof("report", "-", "--to", "2s", input=PERF).folded.total == 1000
    assert kprof("report", "-", "--to", "50us", input=cpuprofile()).folded.total == 100


def test_a_timeline_that_kprof_wrote_as_perf_s_text_reads_back(kprof):
    text = kprof("report", "-", "-f", "script", input=cpuprofile()).stdout
    assert kprof("report", "-", input=text).folded.total == 1120


def test_events_whose_names_are_not_text_can_be_saved(kprof):
    (kprof.folder / "in").write_bytes(b"a 1 1.000: 1 x\xf7: 10 f\na 1 2.000: 1 x\xda: 10 f\n")
    kprof("report", "in", "-o", "kept.pb.zst")
    assert kprof("report", "kept.pb.zst").stdout == "a;f 2\n"


def test_a_sum_of_files_without_dates_has_no_timeline(kprof):
    (kprof.folder / "in").write_text(PERF)
    assert kprof("report", "in", "-f", "script").stdout.count("cycles") == 2
    assert kprof("report", "in", "in").folded.total == 8000
    kprof("report", "in", "in", "-f", "script", status=1)


def test_a_damaged_frame_leaves_a_marked_gap(kprof):
    result = kprof("report", "-", input=PERF.replace("2000 [unknown]", "what?"))
    assert ":2_[j];[unknown];std::" in result.stdout and "1 line, at line 7" in result.stderr


def test_what_counts_another_thing_is_left_out_with_a_word(kprof):
    assert "such as @other" in kprof("report", "-", input=BPFTRACE).stderr
    assert kprof("report", "-", "--sample-type", "@other", input=BPFTRACE).stdout == "main 100\n"
    mixed = speedscope(sampled([[0]], [1]), sampled([[0]], [64], "bytes"))
    assert "can also be bytes" in kprof("report", "-", input=mixed).stderr
    assert kprof("report", "-", "--sample-type", "bytes", input=mixed).stdout == "main 64\n"


def test_memleak_s_full_list_may_lack_stacks(kprof):
    assert not kprof("report", "-", input=MEMLEAK).stderr
    assert "only its top 2" in kprof("report", "-", input=MEMLEAK.replace("Top 3", "Top 2")).stderr


@pytest.mark.parametrize("other, main", [
    ("cpu_atom/cycles/P", "cpu_core/cycles/P"), ("page-faults", "cpu-cycles"),
    ("cycles", "cpu-clock")])
def test_the_main_event_is_not_the_one_that_happens_to_fire_first(kprof, other, main):
    text = f"a 1 1.000: 5 {other}: 10 other\na 1 2.000: 5 {main}: 20 main\n"
    assert kprof("report", "-", input=text).stdout == "a;main 1\n"


def test_offcputime_counts_microseconds(kprof):
    text = BCC.replace("Sampling at 49 Hertz", "Tracing off-CPU time (us)")
    result = kprof("report", "-", "--sample-type", "off_cpu", input=text)
    assert result.stdout == CASES["bcc"][1]


@pytest.mark.parametrize("text, cause", [
    ('{"traceEvents": []}', "neither speedscope's nor"),
    ("```\n" + speedscope(sampled([[0]], [1])), "line 1 is not a folded stack"),
    (speedscope(sampled([[0.5]], [1])), "0.5 is not an index"),
    ('{"head": {}}', "nested nodes"),
    (cpuprofile()[:-9], "cut off"),
    (cpuprofile(samples=[3, 2, 3, 2, 9]), "lacks the node 9"),
    (cpuprofile(deltas=[1]), "5 samples, but 1 timeDeltas"),
    (cpuprofile(root="loop", last=[1]), "more than 65536 frames"),
    (speedscope(sampled([[2]], [1])), "lacks the frame 2"),
    (speedscope(sampled([["0"]], [1])), "wrong type"),
    (speedscope(sampled([[0]], [-1])), "negative"),
    (speedscope(sampled([[0]], [])), "1 samples, but 0 weights"),
    (speedscope(evented(("O", 0, 1))), "still open"),
    (speedscope(evented(("O", 0, 1), ("C", 1, 2))), "event 2 neither"),
    (speedscope(evented(("O", 0, 2), ("C", 0, 1))), "event 2 is out of order"),
    (MEMLEAK + "[09:00:15] Top 3 stacks with outstanding allocations:\n", "has no stack"),
    ("# captured on: today\n", "no samples"),
    ("@[\n    main+1\n", "no stack with a count"),
    ("@[\n" + "    f\n" * 65537 + "]: 1\n", "more than 65536 frames"),
], ids=lambda value: value if len(value) < 30 else "")
def test_a_bad_file_is_refused_with_the_cause(kprof, text, cause):
    assert cause in kprof("report", "-", input=text, status=1).stderr
