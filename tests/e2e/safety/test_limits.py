"""Each input past its limit is refused, with its cause, under caps on memory and CPU time."""

import contextlib
import gzip
import lzma
import os
import socket
import struct
import subprocess
import threading
import zlib

import pytest

from harness import build_workload, run
from harness.elf_files import build_id, code_of, put, split
from harness.fleet.agent import Agent
from harness.hostile import GIB, HUGE_BYTES, Elf, capped, sparse

MIB = 1 << 20
PPROF_START = b"\x0a\x02\x08\x01\x32\x00"  # a sample type, and the empty string
SHF_COMPRESSED = 0x800


def refusal(kprof, *args, status=1, **options):
    """The one line with which kprof refuses."""
    stderr = kprof(*args, prefix=capped(), status=status, **options).stderr
    assert stderr.count("\n") == 1, stderr
    return stderr


def zstd(data):
    return run("zstd", input=data, text=False).stdout


def bomb(pack, start, filler):
    """Unpacks to `start` and 10 GB of `filler`."""
    return pack(start) + pack(filler * (4_000_000 // len(filler))) * 2500


PROFILES = {
    "deep stack": (lambda: b"f;" * 65536 + b"g 1\n", "65536"),
    "large sum": (lambda: b"f 4000000000000000000\n" * 2, "2^62"),
    "long line": (lambda: bomb(zstd, b"", b"x"), "longer than 16 MiB"),
    "text in zstd": (lambda: bomb(zstd, b"", b"#" * 99 + b"\n"), "500 times its size"),
    "text in gzip": (lambda: bomb(gzip.compress, b"", b"#" * 60000 + b"\n"), "500 times its size"),
    "recording": (lambda: bomb(zstd, PPROF_START, b"\x32\x00"), "500 times its size"),
    "pprof": (lambda: bomb(gzip.compress, PPROF_START, b"\x32\x00"), "500 times its size"),
    "long record": (lambda: PPROF_START + b"\x32\x80\x80\xc0\x02" + b"x" * 5 * MIB, "4 MiB"),
    "zstd window of 2 GiB": (lambda: b"\x28\xb5\x2f\xfd\x00\xa8\x31\0\0a;b 1\n", "too much memory"),
}


@pytest.mark.parametrize("name", PROFILES)
def test_profile_past_a_limit(kprof, name):
    make, cause = PROFILES[name]
    (kprof.folder / "input").write_bytes(make())
    assert cause in refusal(kprof, "report", "input")


def test_profile_without_end(kprof, spawn):
    comments = spawn("yes", "#" * 60000, stdout=subprocess.PIPE)
    assert "more than 2048 MiB" in refusal(kprof, "report", "-", stdin=comments.stdout)
    huge = sparse(kprof.folder / "huge.pb", start=PPROF_START + b"\x32\x00" * 40000)
    assert "more than 256 MiB" in refusal(kprof, "report", huge)


@pytest.mark.parametrize("source, cause", [("--kallsyms", "limit of 256 MiB"),
                                           ("--perf-map", "limit for a perf map: 2 GiB")])
def test_list_of_symbols_without_end(kprof, source, cause):
    assert cause in refusal(kprof, "symbolize", source, sparse(kprof.folder / "huge"), 1)
    assert cause in refusal(kprof, "symbolize", source, "/dev/zero", 1)


def test_kallsyms_with_too_many_modules(kprof):
    lines = "".join(f"{(1 << 63) + n * 4096:x} t f\t[m{n}]\n" for n in range(5000))
    assert "4095 modules" in refusal(kprof, "symbolize", "--kallsyms", "/dev/stdin", 1, input=lines)


def test_address_without_end(kprof):
    program = build_workload("hot.c")
    with open("/dev/zero") as zeros:
        assert "limit of 4096 bytes" in refusal(kprof, "symbolize", "--elf", program, stdin=zeros)


@pytest.mark.parametrize("expression", ["((a{255}){255}){255}", "a{1,30000}", "a|" * 30000,
                                        "(" * 30000, "a" + "+" * 40],
                         ids=["nested", "counted", "long", "deep", "stacked"])
def test_regular_expression_that_would_take_too_much(kprof, expression):
    assert "limit" in refusal(kprof, "report", "-", "--focus", expression, input="a 1\n", status=2)


@pytest.fixture
def elf(tmp_path):
    return Elf(build_workload("hot.c"), tmp_path / "hot")


def look_up_hot(kprof, path):
    """The name that `kprof symbolize` gives to hot(), and whether it has a line."""
    address = hex(code_of(build_workload("hot.c"), "hot").start)
    row = kprof("symbolize", "--elf", path, address, prefix=capped()).stdout.split()
    return row[1], len(row) > 3


def test_elf_file_of_holes(kprof, elf):
    assert look_up_hot(kprof, elf.save()) == ("hot+0x0", True)
    for size in 2 * GIB, HUGE_BYTES:
        assert "limits" in refusal(kprof, "symbolize", "--elf", sparse(elf.path, size), 1)


def test_elf_file_with_millions_of_sections(kprof, elf):
    elf.sections[0]["size"] = 4_000_000
    sparse(elf.save(count=0), 300 * MIB)
    assert "limits" in refusal(kprof, "symbolize", "--elf", elf.path, 1)


def test_elf_file_with_thousands_of_segments(kprof, elf):
    with open(sparse(elf.path, 4 * MIB), "r+b") as file:
        file.seek(elf.PHNUM_AT)
        file.write(struct.pack("<H", 60000))
    assert "limits" in refusal(kprof, "symbolize", "--elf", elf.path, 1)


def test_elf_file_with_terabytes_of_notes(kprof, elf):
    note = {**elf.section(".note.gnu.build-id"), "offset": 8 * MIB, "size": 200 * MIB}
    elf.section(".note.gnu.build-id").update(note)
    elf.sections += [note] * 60000
    assert look_up_hot(kprof, sparse(elf.save(), 300 * MIB)) == ("hot+0x0", True)


def compressed(packed, size):
    """A section's contents under SHF_COMPRESSED, with zlib."""
    return struct.pack("<IIQQ", 1, 0, size, 1) + packed


@pytest.mark.parametrize("size", [64 * MIB, HUGE_BYTES])
def test_compressed_dwarf_that_unpacks_to_too_much(kprof, elf, size):
    padded = elf.contents(".debug_info").ljust(64 * MIB, b"\0")
    elf.replace(".debug_info", compressed(zlib.compress(padded, 1), size), flags=SHF_COMPRESSED)
    assert look_up_hot(kprof, elf.save()) == ("hot+0x0", False)


def test_line_table_with_a_row_for_each_byte(kprof, elf):
    table = elf.contents(".debug_line")[4:] + b"\x21" * 64 * MIB
    elf.replace(".debug_line", struct.pack("<I", len(table)) + table)
    result = kprof.record("--lines", "--", elf.save(), 0.05, prefix=capped(2048))
    assert result.stats["causes"]["bad_dwarf"] == 1 and result.stats["peak_rss_bytes"] < 200e6
    assert result.folded.share("main", "hot") > 0.5


def test_mini_debug_info_that_unpacks_to_too_much(kprof, tmp_path):
    stripped = split(build_workload("hot.c"), tmp_path / "stripped", tmp_path / "mini")
    for padding, name in (0, "hot+0x0"), (129 * MIB, "??"):
        packed = lzma.compress((tmp_path / "mini").read_bytes() + bytes(padding), preset=0)
        (tmp_path / "mini.xz").write_bytes(packed)
        run("objcopy", "--add-section=.gnu_debugdata=mini.xz", stripped, "both", cwd=tmp_path)
        assert look_up_hot(kprof, tmp_path / "both")[0] == name


def test_cache_files_of_holes_are_passed_over(kprof, tmp_path):
    cache = tmp_path / "home/.cache/kprof"
    program = build_workload("hot.c")
    stripped = split(program, tmp_path / "stripped")
    item = put(program, cache / "builds-v1" / build_id(program) / "debuginfo")
    assert look_up_hot(kprof, stripped)[0] == "hot+0x0"
    sparse(item)
    assert look_up_hot(kprof, stripped)[0] == "??"

    table = sparse(cache / "kernel-0.table")
    table.chmod(0o600)
    kprof("symbolize", "--kernel", "--name", "vfs_read", prefix=capped())
    assert table.stat().st_size < GIB


def test_secret_and_url_past_their_limits(kprof, tmp_path):
    agent = ["agent", "-p", os.getpid(), "--store", "store", "--listen", 0]
    huge = sparse(tmp_path / "huge")
    os.mkfifo(tmp_path / "fifo")
    assert "8192 bytes" in refusal(kprof, *agent, "--listen-token-file", huge)
    assert "not a regular file" in refusal(kprof, *agent, "--listen-token-file", "fifo")
    assert "8192 bytes" in refusal(kprof, *agent, env={"KPROF_LISTEN_TOKEN": "x" * 8193})
    url = "pyroscope://127.0.0.1:1/" + "x" * 16384
    assert "16384 bytes" in refusal(kprof, *agent, "--push", url, status=2)


@contextlib.contextmanager
def endless_answer(size):
    """A server on loopback that answers one request with zeros, until its client hangs up.

    It announces `size`, unless that is None.
    """
    length = f"Content-Length: {size}\r\n" if size else ""

    def serve():
        with contextlib.suppress(OSError), server.accept()[0] as client:
            client.recv(65536)
            client.sendall(f"HTTP/1.1 200 OK\r\n{length}\r\n".encode())
            while True:
                client.sendall(bytes(MIB))

    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=serve, daemon=True).start()
        yield f"127.0.0.1:{server.getsockname()[1]}"


def test_answer_from_clickhouse_without_end(kprof):
    with endless_answer(HUGE_BYTES) as host:
        assert "over 1024 MiB" in refusal(kprof, "report", f"clickhouse://{host}/kprof",
                                          env={"no_proxy": "127.0.0.1"})


def test_answer_to_a_push_without_end_or_length(kprof, spawn, store):
    store.add([({"service_name": "shop"}, ["main"], 1)])
    with endless_answer(None) as host:
        agent = Agent(kprof, store, "-p", spawn("sleep", 600).pid, "--push", f"pyroscope://{host}",
                      prefix=capped(2048), env={"no_proxy": "127.0.0.1"})
        agent.wait_until("push_failures_total", lambda failures: failures > 0)
    assert "is over 64 KiB" in agent.stop().stderr


def test_download_past_its_limit(kprof, tmp_path):
    stripped = split(build_workload("hot.c"), tmp_path / "stripped")
    address = hex(code_of(build_workload("hot.c"), "hot").start)
    with endless_answer(9 * GIB) as host:
        result = kprof("symbolize", "--elf", stripped, address, prefix=capped(),
                       env={"DEBUGINFOD_URLS": f"http://{host}", "no_proxy": "127.0.0.1"})
    assert "8 GiB" in result.stderr and result.stdout.split()[1] == "??"


def test_source_file_past_its_limit(kprof, tmp_path):
    kprof("-o", "run.pb.zst", "--", build_workload("hot.c"), 0.05)
    sparse(tmp_path / "hot.c")
    shown = kprof("annotate", "hot", "run.pb.zst", "--source-dir", tmp_path, prefix=capped()).stdout
    assert "hot.c (over the limit of 64 MiB)" in shown


def test_http_request_past_a_limit(kprof, spawn):
    agent = Agent(kprof, "store", "-p", spawn("sleep", 600).pid, prefix=capped(2048))
    assert agent.request("/?label=" + "x" * 20000)[0] == 414
    assert agent.request("/", {"Cookie": "x" * 20000})[0] == 431
    for target, cause in [("/debug/pprof/profile?seconds=301", b"300"),
                          ("/api/labels?" + "label=a=b&" * 17, b"16"),
                          ("/api/labels?label=a=" + "x" * 5000, b"4096")]:
        status, body = agent.request(target)
        assert status == 400 and cause in body
    agent.stop()
