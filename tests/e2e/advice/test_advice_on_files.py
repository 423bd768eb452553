"""Advice on stripped and missing files: the real package, its own debuginfod, or nothing."""

import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from harness import build_workload, run, tool, wait_for
from harness.advice import Advice
from harness.causes import DESCRIPTIONS
from harness.elf_files import build_id, by_build_id, put, split

INSTALL = Advice("install {} where the program runs")
DEBUGINFOD = Advice("run kprof with DEBUGINFOD_URLS={} for {}'s own packages")
DEBUG_DIR = Advice("pass the folder of its debug file with --debug-dir DIR")


class Container:
    """A root with a stripped /usr/bin/server, as debhelper leaves one, and its debug file apart."""

    def __init__(self, kprof, os_id):
        self._kprof = kprof
        self.root = kprof.folder / "root"
        program = build_workload("hot.c", "-static")
        self.debug_tree, self.tree = kprof.folder / "debug", kprof.folder / "tree"
        debug = by_build_id(program, self.debug_tree / "usr/lib/debug")
        server = split(program, self.tree / "usr/bin/server", debug)
        run("objcopy", f"--add-gnu-debuglink={debug}", server)
        (self.root / "etc").mkdir(parents=True)
        (self.root / "etc/os-release").write_text(f'NAME="Some'
                                                  f' Linux"\r\nVERSION_ID=1\nID="{os_id}"')

    def install(self, name, tree, source=None):
        """Packs a folder, and has the real dpkg install it."""
        (tree / "DEBIAN").mkdir()
        (tree / "DEBIAN/control").write_text(
            f"Package: {name}\nSource: {source or name}\nVersion: 1\nArchitecture: all\n"
            "Maintainer: none\nDescription: none\n")
        for folder in "info", "updates":
            (self.root / "var/lib/dpkg" / folder).mkdir(parents=True, exist_ok=True)
        (self.root / "var/lib/dpkg/status").touch()
        run("dpkg-deb", "-Znone", "--build", tree, f"{tree}.deb")
        run("dpkg", f"--root={self.root}", "--log=/dev/null", "--force-unsafe-io",
            "--force-bad-path",
            "-i", f"{tree}.deb")

    def record(self, spawn, **options):
        target = spawn("chroot", self.root, "/usr/bin/server", ready="ready")
        result = self._kprof.record_pid(target.pid, "-U", "-o", "-", "-o", "run.pb.zst",
                                        cpu_seconds=0.1, **options)
        target.kill()
        return result


@pytest.mark.parametrize("os_id, source, package, archive", [
    ("debian", "shop (0.9)", "shop-server-dbgsym", "deb.debian.org/debian-debug"),
    ("ubuntu", None, "shop-server-dbgsym", "ddebs.ubuntu.com"),
    ("debian", "ceph", "shop-server-dbg", None),
])
def test_package_comes_from_the_target_s_own_root(kprof, spawn, os_id, source, package, archive):
    container = Container(kprof, os_id)
    container.install("shop-server", container.tree, source)
    stripped = container.record(spawn)
    assert INSTALL.given_for("stripped", stripped) == (package,)
    assert re.findall(r"packages are at (.*?)\)", stripped.stderr) == [archive] * bool(archive)
    assert INSTALL.taken_from(kprof("report", "run.pb.zst").stderr) == (package,)

    container.install(package, container.debug_tree)
    followed = container.record(spawn)
    assert followed.folded.share("main", "hot") > 0.8 and not followed.stats["causes"]["stripped"]


def test_file_that_no_package_owns_gets_no_package_and_no_server(kprof, spawn):
    container = Container(kprof, "debian")
    put(container.tree / "usr/bin/server", container.root / "usr/bin/server")
    other = kprof.folder / "other"
    put(build_workload("hot.c"), other / "usr/sbin/server")
    container.install("server", other)
    stripped = container.record(spawn)
    DEBUG_DIR.given_for("stripped", stripped)
    assert not INSTALL.is_in(stripped.stderr) and not DEBUGINFOD.is_in(stripped.stderr)
    followed = kprof("report", "run.pb.zst", "--debug-dir", container.debug_tree / "usr/lib/debug")
    assert followed.folded.share("main", "hot") > 0.8 and "stripped" not in followed.stderr


def test_libc_s_package_is_the_one_that_has_its_debug_file(kprof):
    def record(*mounts):
        script = " && ".join(["mount --bind /usr/lib/debug /mnt",
                              "mount -t tmpfs none /usr/lib/debug",
                              *mounts, 'exec "$@"'])
        return kprof.record("-U", "--no-inline", "--", build_workload("hot.c"), 0.1,
                            prefix=["unshare", "-m", "sh", "-c", script, "sh"])

    package, = INSTALL.given_for("stripped", record())
    files = [Path(line) for line in run("dpkg", "-L", package).stdout.split()
             if line.endswith(".debug")]
    for file in files:
        link = kprof.folder / "unpacked" / file.relative_to("/usr/lib/debug")
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to("/mnt" / file.relative_to("/usr/lib/debug"))
    followed = record("mount --bind unpacked /usr/lib/debug")
    assert followed.folded.count("__libc_start_call_main")
    assert not followed.stats["causes"]["stripped"]


def test_debian_s_own_library_is_traced_to_its_package(kprof):
    hidden = ["unshare", "-m", "sh", "-c", 'mount -t tmpfs none /usr/lib/debug && exec "$@"', "sh"]
    result = kprof.record("-U", "-o", "/dev/null", "--", "sh", "-c",
                          'head -c 300000 "$0" | xz >out',
                          tool("gcc"), prefix=hidden)
    library = re.search(r"unnamed frames in (liblzma[\w.]*\w)", result.stderr)[1]
    owner = run("dpkg", "-S", f"*/{library}").stdout.partition(":")[0]
    assert INSTALL.given_for("stripped", result)[0].split()[0] == f"{owner}-dbgsym"


@pytest.mark.parametrize("os_id, url", [
    ("debian", "https://debuginfod.debian.net"), ("fedora", "https://debuginfod.fedoraproject.org"),
])
def test_distribution_s_debuginfod_is_advised_until_one_is_asked(kprof, spawn, os_id, url):
    container = Container(kprof, os_id)
    if os_id == "debian":
        container.install("server", container.tree)
    else:
        put(container.tree / "usr/bin/server", container.root / "usr/bin/server")
    assert DEBUGINFOD.given_for("stripped", container.record(spawn)) == (url, os_id.title())

    # A local server stands in for that one, in a network that has only loopback.
    script = "busybox ip link set lo up && echo ready && exec debuginfod -d :memory: -F debug"
    server = spawn("unshare", "-n", "sh", "-c", script, cwd=kprof.folder, ready="ready",
                   env=kprof.env, stderr=subprocess.DEVNULL)
    inside, local = ("nsenter", "-n", "-t", server.pid), "http://127.0.0.1:8002"
    wanted = f"{local}/buildid/{build_id(container.root / 'usr/bin/server')}/debuginfo"
    wait_for(lambda: not run(*inside, "curl", "-fsS", "--noproxy", "*", "-o", "/dev/null", wanted,
                             status=None).returncode, "debuginfod to index its files")

    def ask(address, cache):
        return container.record(spawn, prefix=inside, env={
            "DEBUGINFOD_URLS": address, "no_proxy": "127.0.0.1",
            "DEBUGINFOD_CACHE_PATH": str(kprof.folder / cache)})

    in_vain = ask("http://127.0.0.1:8003", "one")
    assert in_vain.stats["causes"]["stripped"] and not DEBUGINFOD.is_in(in_vain.stderr)
    followed = ask(local, "two")
    assert followed.folded.share("main", "hot") > 0.8 and not followed.stats["causes"]["stripped"]


def test_stripped_file_that_nothing_can_match_gets_no_advice(kprof):
    result = kprof.record("-U", "--", build_workload("hot.c", "-s", "-Wl,--build-id=none"), 0.1)
    told, = (line for line in result.stderr.splitlines() if DESCRIPTIONS["stripped"] in line)
    assert result.stats["causes"]["stripped"] and "Fix" not in told


def test_file_that_was_gone_unread_gets_no_advice(kprof, spawn):
    """The cache goes by build ID, which kprof could not learn."""
    program = shutil.copy(build_workload("hot.c"), kprof.folder / "gone")
    target = spawn("sh", "-c", 'echo ready; read line; "$0" 0.1; rm "$0"', program, ready="ready",
                   stdin=subprocess.PIPE)
    running = kprof.start_record("-p", target.pid, "-U", "-F", 499)
    running.process.send_signal(signal.SIGSTOP)
    target.stdin.close()
    target.wait()
    running.process.send_signal(signal.SIGCONT)
    result = running.wait()
    assert result.stats["causes"]["file_gone"] and "cache add" not in result.stderr


def test_copy_of_a_file_that_was_overwritten_names_the_recording(kprof):
    original = build_workload("hot.c")
    script = 'cp "$0" app; ./app 0.3; sleep 0.6; cat /bin/true >app'
    result = kprof.record("-U", "-o", "run.pb.zst", "--", "sh", "-c", script, original)
    Advice("run kprof cache add on a copy of it, then kprof report on the recording").given_for(
        "file_gone", result)
    kprof("cache", "add", original)
    assert kprof("report", "-U", "run.pb.zst").folded.share("main", "hot") > 0.5
