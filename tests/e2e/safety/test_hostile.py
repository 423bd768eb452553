"""A profiled process cannot hang, crash or swell kprof, nor turn its rights on other files."""

import gzip
import os
import re
import signal
import struct
import subprocess
from pathlib import Path

import pytest

from harness import KPROF, build_workload, run, wait_for, wait_for_cpu
from harness.elf_files import code_of, put, split
from harness.fleet.agent import Agent
from harness.hostile import GIB, HUGE_BYTES, Elf, capped, sparse

NOBODY = 65534
AS_NOBODY = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
FORMATS = ["folded", "table", "svg", "html", "speedscope", "pprof", "recording"]
JITDUMP_HEADER = struct.pack("<6I2Q", 0x4A695444, 1, 40, 62, 0, 7, 0, 0)


def record_capped(kprof, pid, *args):
    result = kprof.record_pid(pid, "-U", *args, cpu_seconds=0.1, prefix=capped(2048))
    assert result.stats["peak_rss_bytes"] < 200e6
    return result


@pytest.fixture
def mapper(spawn, public_dir):
    """Starts hostile/mapper.c as another user. It has `code`, an address, and `map`, a path."""
    maps = []

    def start(*args, **options):
        program = put(build_workload("hostile/mapper.c"), public_dir / "mapper")
        process = spawn(*AS_NOBODY, program, *args, stdout=subprocess.PIPE, **options)
        process.code = int(process.stdout.readline(), 16)
        process.map = Path(f"/tmp/perf-{process.pid}.map")
        maps.append(process.map)
        return process

    yield start
    for path in maps:
        path.unlink(missing_ok=True)


@pytest.mark.parametrize("make, cause", [
    (lambda path, secret: path.symlink_to(secret), "jit_map_not_file"),
    (lambda path, secret: path.symlink_to("/dev/zero"), "jit_map_not_file"),
    (lambda path, secret: os.mkfifo(path), "jit_map_not_file"),
    (lambda path, secret: sparse(path, start=secret.read_bytes()), "jit_map_too_large"),
    (lambda path, secret: sparse(path, GIB // 4), "jit_no_entry"),
], ids=["link", "link to a device", "FIFO", "100 GB of holes", "holes within the limit"])
def test_perf_map_that_is_no_plain_file_gives_no_names(kprof, mapper, make, cause):
    target = mapper()
    secret = kprof.folder / "secret"
    secret.write_text(f"{target.code:x} 10 secret\n")
    make(target.map, secret)
    os.lchown(target.map, NOBODY, NOBODY)
    result = record_capped(kprof, target.pid)
    assert result.stats["causes"].get(cause) and "secret" not in result.stdout


def test_perf_map_that_is_a_hard_link_to_roots_file_is_not_read(kprof, mapper, public_dir):
    target = mapper()
    (public_dir / "secret").touch(0o600)
    (public_dir / "secret").write_text(f"{target.code:x} 10 secret\n")
    os.link(public_dir / "secret", target.map)
    result = record_capped(kprof, target.pid)
    assert result.stats["causes"]["jit_map_foreign"] and "secret" not in result.stdout


@pytest.mark.parametrize("size, cause", [(HUGE_BYTES, "jit_map_too_large"),
                                         (15 * GIB, "jit_map_unreadable")])
def test_jitdump_of_holes_gives_no_names(kprof, mapper, public_dir, size, cause):
    target = mapper(sparse(public_dir / "jit-1.dump", size, JITDUMP_HEADER))
    assert record_capped(kprof, target.pid).stats["causes"][cause]


@pytest.mark.parametrize("replace", [os.mkfifo, lambda path: path.symlink_to("other")],
                         ids=["FIFO", "link"])
def test_jitdump_is_the_mapped_file_whatever_takes_its_place(kprof, mapper, public_dir, replace):
    def write_dump(path, name):
        load = struct.pack("<5Q", 0, target.code, target.code, 16, 0) + name + b"\0"
        path.write_bytes(JITDUMP_HEADER + struct.pack("<IIQ", 0, 16 + len(load), 0) + load)

    dump = sparse(public_dir / "jit-1.dump", 1)
    target = mapper(dump)
    write_dump(dump, b"own")
    write_dump(public_dir / "other", b"secret")
    dump.unlink()
    replace(dump)
    assert record_capped(kprof, target.pid).folded.self_share("own_[j]") > 0.9


def test_sixty_thousand_mappings_are_not_searched_for_each_sample(kprof, mapper, public_dir):
    target = mapper(sparse(public_dir / "file", 1), 60000)
    target.map.write_text(f"{target.code:x} 10 loop\n")
    result = kprof.record_pid(target.pid, "-U", cpu_seconds=4, prefix=capped(2048, cpu_seconds=5))
    assert result.folded.self_share("loop_[j]") > 0.9


def test_mapping_with_a_path_past_the_limit_costs_only_itself(kprof, mapper, public_dir):
    deep = os.open(public_dir, os.O_PATH)
    for _ in range(100):
        os.mkdir("d" * 250, dir_fd=deep)
        deep, above = os.open("d" * 250, os.O_PATH, dir_fd=deep), deep
        os.close(above)
    path = sparse(Path(f"/proc/self/fd/{deep}/file"), 1)
    target = mapper(path, pass_fds=[deep])
    os.close(deep)
    target.map.write_text(f"{target.code:x} 10 loop\n")
    assert record_capped(kprof, target.pid).folded.self_share("loop_[j]") > 0.9


def test_program_of_holes_loses_only_its_own_names(kprof, spawn, tmp_path):
    elf = Elf(build_workload("hot.c"), tmp_path / "holes")
    elf.sections[0]["size"] = 1 << 30
    hostile = spawn(sparse(elf.save(count=0)), ready="ready")
    plain = spawn(build_workload("hot.c"), ready="ready")
    result = record_capped(kprof, hostile.pid, "-p", plain.pid)
    assert result.folded.count("holes") and result.stats["causes"]["bad_elf"]
    assert result.folded.count("hot", "main", "hot")


def test_thousands_of_names_of_a_megabyte_do_not_fill_memory(kprof, spawn, tmp_path):
    """Each symbol's name starts a byte further into one long string."""
    calls = "".join(f"NOINLINE void f{n}(void) {{ f{n - 1}(); }}\n" for n in range(1, 1000))
    (tmp_path / "chain.c").write_text(
        '#include "spin.h"\nNOINLINE void f0(void) { say_ready(); SPIN(600); }\n'
        f"{calls}int main(void) {{ f999(); }}")
    elf = Elf(build_workload(tmp_path / "chain.c", "-O0", "-g0"), tmp_path / "chain")
    symbols = bytearray(elf.contents(".symtab"))
    for number in range(len(symbols) // 24):
        struct.pack_into("<I", symbols, number * 24, number)
    elf.replace(".symtab", symbols)
    elf.replace(".strtab", b"x" * 1_000_000 + b"\0")
    target = spawn(elf.save(), ready="ready")
    result = kprof.record_pid(target.pid, "-f", "table", cpu_seconds=0.05, prefix=capped(2048),
                              stdout=subprocess.DEVNULL)
    assert result.stats["causes"]["bad_elf"] and result.stats["peak_rss_bytes"] < 600e6


def test_ever_new_stacks_stop_at_the_profiles_limit_and_are_counted(kprof):
    result = kprof.record("-e", "page-faults", "-c", 1, "-U", "--no-inline", "--max-profile-size",
                          "1M", "--", build_workload("capture/paths.c"), prefix=capped(2048))
    # Each of the 50,000 stacks has 21 frames, which take 84 bytes.
    assert 1000 < len(result.folded.stacks) < (1 << 20) / 84
    assert result.stats["causes"]["profile_full"] > 10000 and "--max-profile-size" in result.stderr
    assert result.stats["samples"] + result.stats["lost"] == result.stats["taken"]


def test_the_agent_counts_what_passes_the_profiles_limit_and_starts_afresh(kprof, spawn):
    target = spawn(build_workload("capture/wander.c"), ready="ready")
    agent = Agent(kprof, "store", "-p", target.pid, "-F", 999, "--interval", "4s",
                  "--max-profile-size", "1M")
    agent.wait_until("lost_samples_total", lambda lost: lost > 0, "profile_full")
    agent.wait_for_more("store_written_recordings_total")
    agent.wait_for_more("samples_total", 100)


def test_library_that_is_cut_while_it_is_sampled_costs_only_its_own_frames(kprof, spawn, tmp_path):
    library = put(build_workload("hostile/shrinker.c", "-DLIBRARY", "-shared", "-fPIC"),
                  tmp_path / "library.so")
    size = library.stat().st_size
    target = spawn(build_workload("hostile/shrinker.c"), library, ready="ready")
    running = kprof.start_record("-p", target.pid, "-F", 999, "-U")
    wait_for(lambda: str(library) in Path(f"/proc/{running.pid}/maps").read_text(),
             "kprof to map the library")
    target.send_signal(signal.SIGUSR1)
    wait_for(lambda: library.stat().st_size < size)
    wait_for_cpu(target.pid, 0.1)
    result = running.stop()
    assert result.folded.count("main", re.compile(r"^\[library\.so\+"))
    assert result.folded.self_share(re.compile(r"^\[library\.so\+")) > 0.9


def test_program_that_is_cut_between_two_questions_gives_no_second_name(kprof, tmp_path):
    program = put(build_workload("hot.c"), tmp_path / "hot")
    addresses = [hex(code_of(program, name).start) for name in ("hot", "main")]
    running = kprof.start("symbolize", "--elf", program, stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE)
    names = []
    for address in addresses:
        print(address, file=running.process.stdin, flush=True)
        names.append(running.process.stdout.readline().split("\t")[1])
        os.truncate(program, 100)
    running.process.stdin.close()
    running.wait()
    assert names == ["hot+0x0", "??"]


# They would set the title and clear the screen; the last is the one-character form of ESC [.
ESCAPES = "\x1b]0;t\a\x1b[2J\x9b"
UNSAFE = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f]")


def assert_harmless(text, *words):
    assert not UNSAFE.search(text), text
    assert all(word in text for word in words), text


@pytest.fixture
def escapist(spawn, cgroup, tmp_path):
    """A process with escapes in the name of everything: its program, cgroup, function, source file,
    source lines and stripped library."""
    source = tmp_path / f"source{ESCAPES}.c"
    source.write_text('#include "spin.h"\nvoid inner(void);\n'
                      f"NOINLINE void outer(void) {{ inner(); /* line{ESCAPES} */ }}\n"
                      "int main(void) { say_ready(); outer(); }\n")
    (tmp_path / "library.c").write_text(
        '#include "spin.h"\nstatic NOINLINE void hidden(void) { SPIN(600); }\n'
        "NOINLINE void inner(void) { hidden(); }\n")
    library = put(build_workload(tmp_path / "library.c", "-shared", "-fPIC", "-s"),
                  tmp_path / f"library{ESCAPES}")
    program = tmp_path / f"p{ESCAPES}"
    run("objcopy", f"--redefine-sym=outer=outer{ESCAPES}",
        build_workload(source, library, name="program"), program)
    process = spawn(program, ready="ready")
    cgroup.child(f"group{ESCAPES}.service").add(process.pid)
    return process


def test_escapes_in_names_reach_no_output(kprof, escapist):
    function = f"outer{ESCAPES}"
    as_shown = UNSAFE.sub(" ", function)
    result = kprof.record_pid(escapist.pid, "-v", "--threads", "--lines", "-o", "run.pb.zst",
                              "-o", "-", cpu_seconds=0.1)
    assert_harmless(result.stdout, "outer", "source", "library")
    assert_harmless(result.stderr, "library")
    for name in FORMATS[:5]:
        assert_harmless(kprof("report", "run.pb.zst", "--lines", "--group-by", "thread",
                              "-f", name).stdout, "outer")
    assert_harmless(kprof("diff", "run.pb.zst", "run.pb.zst", "-f", "table").stdout)
    assert_harmless(kprof("cache", "add", escapist.args[0]).stderr, "[2J")
    assert_harmless(kprof("cache", "list").stdout, "[2J")
    assert_harmless(kprof("annotate", as_shown, "run.pb.zst", "--source-dir", ".").stdout,
                    "outer", "source", "/* line")
    assert_harmless(kprof("annotate", "main", "run.pb.zst").stdout, "<outer")
    assert_harmless(kprof("annotate", f"x{as_shown[1:]}", "run.pb.zst", status=1).stderr, "outer")
    assert_harmless(kprof("symbolize", "-p", escapist.pid, "--name", function).stdout, "source")
    assert_harmless(kprof("report", f"/proc/{escapist.pid}/comm", status=1).stderr)
    assert_harmless(kprof("top", "-p", escapist.pid, "-F", 999, "-d", 0.5).stdout, "library")


def test_escapes_in_names_reach_no_terminal(kprof, escapist):
    """On a terminal kprof sends sequences of its own, so this looks for the target's."""
    for command in "record", "top":
        words = f"{KPROF} {command} -p {escapist.pid} -F 999 -d 1.2"
        shown = run("script", "-qec", words, "/dev/null", cwd=kprof.folder, errors="replace",
                    env={**kprof.env, "TERM": "xterm", "LC_ALL": "C.UTF-8"}).stdout
        assert "library" in shown and "\x1b]" not in shown and not set(shown) & set("\a\x9b")
    assert_harmless(" ".join(path.name for path in kprof.folder.glob("kprof-*")), ".html")


def test_escapes_in_names_reach_no_answer_or_log_of_the_agent(kprof, escapist):
    agent = Agent(kprof, "store", "-v", "-p", escapist.pid, "-F", 999, "--interval", "200ms")
    agent.wait_for_more("samples_total", 20)
    agent.wait_for_more("store_written_recordings_total")
    assert_harmless(agent.request("/api/profile?format=html&group_by=cgroup")[1].decode(),
                    "outer", "group ")
    assert_harmless(agent.request("/metrics")[1].decode())
    assert_harmless(agent.stop().stderr)


def test_annotate_shows_no_private_file_that_a_program_names_as_its_source(kprof, tmp_path):
    secret = tmp_path / "sources/secret"
    secret.parent.mkdir()
    secret.touch(0o600)
    secret.write_text("password\n")
    (tmp_path / "liar.c").write_text(
        f'#include "spin.h"\n#line 1 "{secret}"\nint main(void) {{ SPIN(0.05); }}\n')
    kprof("-o", "run.pb.zst", "--", build_workload(tmp_path / "liar.c"))
    shown = kprof("annotate", "main", "run.pb.zst").stdout
    assert "password" not in shown and "--source-dir" in shown
    assert "password" in kprof("annotate", "main", "run.pb.zst", "--source-dir", "sources").stdout
    (tmp_path / "links").mkdir()
    (tmp_path / "links/secret").symlink_to(secret)
    assert "password" not in kprof("annotate", "main", "run.pb.zst", "--source-dir", "links").stdout


@pytest.mark.parametrize("leads_to", ["fifo", "/dev/zero", "/proc/self/status"])
def test_link_in_the_place_of_a_debug_file_opens_nothing_special(kprof, tmp_path, leads_to):
    """To open a device or a file of /proc or /sys can act on it."""
    program = split(build_workload("hot.c"), tmp_path / "hot")
    os.mkfifo(tmp_path / "fifo")
    (tmp_path / "hot.debug").symlink_to(leads_to)
    kprof("symbolize", "--elf", program, 1, prefix=["strace", "-y", "-e", "%file", "-o", "calls"])
    opened = [line for line in (tmp_path / "calls").read_text().splitlines()
              if re.search(rf"= \d+<.*/{Path(leads_to).name}>", line)]
    assert opened and all("O_PATH" in line for line in opened)


@pytest.fixture
def victim(tmp_path):
    """A directory with one file, which must come through the test unchanged."""
    folder = tmp_path / "victim"
    folder.mkdir()
    (folder / "file").write_text("precious")
    yield folder
    assert os.listdir(folder) == ["file"] and (folder / "file").read_text() == "precious"


def plant(path, target):
    path.parent.mkdir(exist_ok=True)
    path.symlink_to(target)
    os.lchown(path, NOBODY, NOBODY)
    return path


READ_URANDOM = ["--", "dd", "if=/dev/urandom", "of=/dev/null", "bs=64k", "count=300"]


def test_links_planted_at_outputs_and_in_the_cache_are_replaced(kprof, tmp_path, victim):
    """The command plants the last one while kprof samples it."""
    paths = [plant(tmp_path / name, victim / "file")
             for name in ("early.svg", "stats.json", "cache/kernel-0.table")]
    kprof("-o", "early.svg", "-o", "late.svg", "--stats", "stats.json", "--cache-dir", "cache",
          "--", "sh", "-c", f"ln -s {victim}/file late.svg; {' '.join(READ_URANDOM[1:])}")
    assert not [path for path in [*paths, tmp_path / "late.svg"] if path.is_symlink()]


def test_link_planted_as_the_cache_or_the_store_is_not_written_through(kprof, tmp_path, victim):
    link = plant(tmp_path / "link", victim)
    assert kprof("--cache-dir", link, *READ_URANDOM).folded.count("vfs_read_[k]")
    refused = kprof("agent", "-p", os.getpid(), "--store", link, status=1, timeout=20)
    assert "another user" in refused.stderr


# As text, and as protobuf's varint.
KERNEL_ADDRESS = re.compile(rb"ffff[89a-f][0-9a-f]{11}|184467[0-9]{14}|[\x80-\xff]{6}\xff{3}\x01")


@pytest.mark.parametrize("prefix", [[], ["setpriv", "--bounding-set=-syslog"]],
                         ids=["named", "unnamed"])
def test_no_kernel_address_reaches_a_file_that_others_can_read(kprof, tmp_path, prefix):
    names = ["a.txt", "a.svg", "a.html", "a.speedscope.json", "a.pb.gz", "a.pb.zst"]
    result = kprof("-v", "--lines", "--stats", "stats.json", *(f"-o{name}" for name in names),
                   "-o", "-", *READ_URANDOM, prefix=prefix, umask=0,
                   env={"SUDO_UID": str(NOBODY), "SUDO_GID": str(NOBODY)})
    assert result.folded.count("[unknown]_[k]" if prefix else "vfs_read_[k]")
    assert not KERNEL_ADDRESS.search((result.stdout + result.stderr).encode())
    kprof("cache", "add", "--kernel", umask=0)
    private = []
    for path in filter(Path.is_file, tmp_path.rglob("*")):
        data = path.read_bytes()
        if path.suffix == ".gz":
            data = gzip.decompress(data)
        elif path.suffix == ".zst":
            data = run("zstd", "-d", input=data, text=False).stdout
        if path.parent == tmp_path:
            assert not KERNEL_ADDRESS.search(data), path
        else:
            private.append(path.name)
            assert (path.stat().st_uid, path.stat().st_mode & 0o077) == (0, 0), path
    assert "kallsyms" in private and (prefix or "kernel-0.table" in private)
