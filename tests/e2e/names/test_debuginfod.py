"""Debug files and binaries from debuginfod, and servers that fail."""

import re
import socket
import subprocess
import threading

import pytest
from harness import ROOT, build_workload, run, wait_for, wait_for_cpu
from harness.elf_files import build_id, chains, code_of, put, split


def servers(port, **more):
    return {"DEBUGINFOD_URLS": f"http://127.0.0.1:{port}", "no_proxy": "127.0.0.1", **more}


def test_debuginfod_supplies_what_is_missing(kprof, spawn, tmp_path):
    program = build_workload("names/inlined.c")
    stripped = split(program, tmp_path / "program", tmp_path / "served/program.debug")
    put(stripped, tmp_path / "served/program")
    # debuginfod listens on every interface, so it gets a network that has only loopback.
    script = "busybox ip link set lo up && echo ready && exec debuginfod -d :memory: -F served"
    server = spawn("unshare", "-n", "sh", "-c", script, cwd=tmp_path, ready="ready",
                   env=kprof.env, stderr=subprocess.DEVNULL)
    inside = ("nsenter", "-n", "-t", server.pid)
    for kind in "debuginfo", "executable":
        url = f"http://127.0.0.1:8002/buildid/{build_id(program)}/{kind}"
        wait_for(lambda: not run(*inside, "curl", "-fsS", "--noproxy", "*", "-o", "/dev/null", url,
                                 status=None).returncode, "debuginfod to index its files")
    online = {"prefix": inside, "env": servers(8002)}

    assert chains(kprof, stripped, code_of(program, "hot")) == {"??"}
    assert "hot;outer;inner" in chains(kprof, stripped, code_of(program, "hot"), **online)

    kprof.record("-o", "run.pb.zst", "--", stripped, 0.05)
    stripped.unlink()
    kprof("cache", "add", "--for", "run.pb.zst", **online)
    assert "debuginfo,executable" in next(row for row in kprof("cache", "list").stdout.splitlines()
                                          if row.startswith(build_id(program)))
    assert kprof("report", "-U", "run.pb.zst").folded.share("main", "hot", "inner_[i]") > 0.5


@pytest.mark.parametrize("file", ["kprof-agent.service", "Dockerfile"])
def test_packages_give_downloads_a_place_outside_the_home(kprof, tmp_path, file):
    program = build_workload("names/inlined.c")
    stripped = split(program, tmp_path / "program", debug := tmp_path / "served/debug")
    (below,) = re.findall(r"DEBUGINFOD_CACHE_PATH=(?:%C|/var/cache)/kprof/(\S+)",
                          (ROOT / "packaging" / file).read_text())

    def serve():
        """Without a length, as a proxy may."""
        with server.accept()[0] as client:
            client.recv(65536)
            client.sendall(b"HTTP/1.1 200 OK\r\n\r\n" + debug.read_bytes())

    with socket.create_server(("127.0.0.1", 0)) as server:
        env = servers(server.getsockname()[1], HOME="/proc", XDG_CACHE_HOME="/proc")
        assert chains(kprof, stripped, code_of(program, "hot"), env=env) == {"??"}
        threading.Thread(target=serve, daemon=True).start()
        env["DEBUGINFOD_CACHE_PATH"] = str(tmp_path / below)
        assert "hot;outer;inner" in chains(kprof, stripped, code_of(program, "hot"), env=env)


def test_silent_server_costs_its_time_limit_once_and_no_samples(kprof, tmp_path):
    programs = [split(build_workload(source), tmp_path / name)
                for name, source in [("one", "hot.c"), ("two", "names/inlined.c")]]
    with socket.create_server(("127.0.0.1", 0)) as silent:
        env = servers(silent.getsockname()[1], DEBUGINFOD_MAXTIME="3")
        result = kprof.record("--", "sh", "-c", f"{programs[0]} 0.05; {programs[1]} 0.05", env=env)
    assert "waiting for the server" in result.stderr
    assert result.stderr.count("took too long") == 1
    assert result.stats["lost"] == 0 and result.folded.share("__libc_start_main") > 0.5


def test_sampling_goes_on_while_names_wait_for_a_server(kprof, spawn, tmp_path):
    program = split(build_workload("capture/tasks.c"), tmp_path / "deep")
    target = spawn(program, "deep", ready="ready")
    with socket.create_server(("127.0.0.1", 0)) as silent:
        silent.settimeout(60)
        top = kprof.start("top", "-p", target.pid, "-F", 999, "--unwind", "copy", "--window", "1m",
                          "--interval", "100ms", env=servers(silent.getsockname()[1]))
        with silent.accept()[0]:
            # Several times what the ring holds of these stacks.
            wait_for_cpu(target.pid, 0.8)
            target.kill()
    samples, lost = re.findall(r"([\d,]+) samples in the last .*, (.*) lost", top.wait().stdout)[-1]
    assert int(samples.replace(",", "")) > 600 and lost == "0"
