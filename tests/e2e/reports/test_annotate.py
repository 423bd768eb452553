"""kprof annotate, on a program whose time per line is known."""

import re
import shutil

import pytest

from harness import WORKLOADS, Kprof, build_workload, run

ROW = re.compile(r"^ *(?:([\d.<]+)%)?.{20}  +([0-9a-f]+)  (.*)$", re.MULTILINE)


def sections(output):
    """For the source and for the code: (share, line or address, text) of each row."""
    return [[(float(share.lstrip("<") or 0), place, text)
             for share, place, text in ROW.findall(section)]
            for section in output.split("\n\n")[1:]]


def share_of(rows, text):
    return sum(share for share, _, shown in rows if text in shown)


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    """A folder with `app` and `app.pb.zst`, a recording of it."""
    folder = tmp_path_factory.mktemp("annotate")
    shutil.copy(build_workload("annotated.c"), folder / "app")
    Kprof(folder).run("-o", "app.pb.zst", "--", folder / "app", 0.6)
    return folder


def test_samples_fall_on_their_lines_and_instructions(kprof, recorded):
    result = kprof("annotate", "work", recorded / "app.pb.zst", "--all",
                   "--source-dir", WORKLOADS)
    total = kprof("report", recorded / "app.pb.zst").folded.count("work")
    assert result.stdout.startswith(f"work: {total:,} samples, ")
    lines, code = sections(result.stdout)
    for mark, share in [("/* half */", 50), ("/* call */", 25), ("/* quarter */", 25)]:
        assert share_of(lines, mark) == pytest.approx(share, abs=15)
    assert share_of(code, "<callee>") == share_of(lines, "/* call */")
    assert sum(share for share, _, _ in code) == pytest.approx(100, abs=1.5)

    objdump = run("objdump", "--disassemble=work", "--no-show-raw-insn", recorded / "app").stdout
    assert [address for _, address, _ in code] == re.findall(r"^ +([0-9a-f]+):", objdump, re.M)


def test_an_inlined_function_is_found_in_its_caller(kprof, recorded):
    output = kprof("annotate", "inner", recorded / "app.pb.zst", "--intel",
                   "--source-dir", WORKLOADS).stdout
    assert share_of(sections(output)[0], "/* inlined */") == 100
    assert "Inlined into work in " in output and "%r" not in output


def test_a_wrong_name_gets_near_ones(kprof, recorded):
    assert "'callee'" in kprof("annotate", "calee", recorded / "app.pb.zst", status=1).stderr
    assert "'work'" in kprof("annotate", "zzzz", recorded / "app.pb.zst", status=1).stderr
    assert "folded" in kprof("annotate", "a", "-", input="a;b 1\n", status=1).stderr


def test_code_comes_only_from_the_build_that_ran(kprof, tmp_path):
    source, app = tmp_path / "annotated.c", tmp_path / "app"
    shutil.copy(WORKLOADS / "annotated.c", source)
    run("gcc", "-O2", "-g", f"-I{WORKLOADS}", source, "-o", app)
    kprof("-o", "app.pb.zst", "--", app, 0.1)
    expected = kprof("annotate", "work", "app.pb.zst", "--source-dir", ".").stdout
    build_id = re.search(r"Build ID: (\w+)", run("readelf", "-n", app).stdout)[1]

    moved = tmp_path / "root" / app.relative_to("/")
    moved.parent.mkdir(parents=True)
    app.rename(moved)
    source.rename(moved.parent / source.name)
    shutil.copy(build_workload("hot.c"), app)
    failed = kprof("annotate", "work", "app.pb.zst", status=1)
    assert build_id in failed.stderr and "kprof cache add" in failed.stderr
    assert "--source-dir" in failed.stdout and "INSTRUCTION" not in failed.stdout

    again = ["annotate", "work", "app.pb.zst", "--source-dir", "root"]
    assert kprof(*again, "--symfs", "root").stdout == expected
    kprof("cache", "add", moved)
    assert kprof(*again).stdout == expected


def test_a_file_without_a_build_id_must_be_unchanged(kprof, tmp_path):
    app = shutil.copy(build_workload("annotated.c", "-Wl,--build-id=none"), tmp_path / "app")
    kprof("-o", "app.pb.zst", "--", app, 0.1)
    assert "<callee>" in kprof("annotate", "work", "app.pb.zst", "--all").stdout
    shutil.copy(build_workload("hot.c"), app)
    assert "has changed" in kprof("annotate", "work", "app.pb.zst", status=1).stderr
