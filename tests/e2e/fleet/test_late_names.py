"""A stripped program's frames are named by whoever asks, from the cache or debuginfod."""

import http.server
import threading
import time

import pytest
from harness import Folded, build_workload
from harness.elf_files import build_id, split
from harness.fleet import QUICK, Agent
from harness.fleet.served import serve


@pytest.fixture
def debuginfod():
    """Serves the files of the dict that it gives, by path, and has its URL under None."""
    files = {}

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200 if self.path in files else 404)
            self.end_headers()
            self.wfile.write(files.get(self.path, b""))

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        files[None] = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield files
        server.shutdown()


def test_frames_in_clickhouse_are_named_by_build_id(kprof, spawn, server, store, debuginfod,
                                                    tmp_path):
    program, url = build_workload("names/inlined.c"), server.url("stripped")
    stripped = split(program, tmp_path / "program", debug := tmp_path / "apart/program.debug")
    target = spawn(stripped, 600)
    agent = Agent(kprof, store, "-p", target.pid, *QUICK, "--push", url)
    agent.wait_for_more("samples_total", 60)
    agent.wait_until("push_recordings_total", lambda pushed: pushed > 0)
    assert "until the next start" not in agent.stop().stderr
    target.kill()
    stripped.unlink()
    assert not kprof("report", url).folded.count("hot")

    debuginfod[f"/buildid/{build_id(program)}/debuginfo"] = debug.read_bytes()
    online = {"DEBUGINFOD_URLS": debuginfod[None], "no_proxy": "127.0.0.1",
              "DEBUGINFOD_CACHE_PATH": str(tmp_path / "downloads")}
    kprof("cache", "add", "--cache-dir", "symbols", debug)
    for options, env in (("--cache-dir", "symbols"), {}), (("--no-cache",), online):
        named = kprof("report", url, *options, env=env).folded
        assert named.share("main", "hot", "inner_[i]") > 0.5
        assert named.stacks == kprof("report", store, *options, env=env).folded.stacks

        explorer = serve(kprof, url, *options, env=env)
        hour = {"since": "1h", "until": f"@{int(time.time()) + 1}"}
        shown = Folded(explorer.api("profile", format="folded", **hour).decode())
        assert shown.stacks == named.stacks
        for code in {"function": "inner"}, {"word": "INNE"}:
            (series,) = explorer.api("series", step="1m", **code, **hour)["series"]
            assert series["samples"] == named.count("inner_[i]")
        explorer.stop()
