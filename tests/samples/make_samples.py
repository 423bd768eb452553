#!/usr/bin/python3
"""make_samples.py FOLDER: has the kprof in $KPROF write one sample of each stored format.

Run it as root when a format gets a new version, and copy that format's folder to tests/samples.
All is recorded in the VM, and pushed under another host name, so nothing of this machine gets in.
Each sample's `expected.json` holds what the same kprof read back from it.
"""

import base64
import io
import json
import sys
import tarfile
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from harness import ROOT, Kprof, Processes, build_workload, run  # noqa: E402
from harness.fleet import Agent, start_cluster  # noqa: E402
from harness.fleet.clickhouse import roll_up  # noqa: E402
from harness.samples import ask  # noqa: E402
from harness.vm import KERNELS, Vm  # noqa: E402

RECORD = """
set -e
hostname sample-host; mkdir -p out/recording out/cache /sys/fs/cgroup/shop.service; cd out
kprof -F 99 --lines -o recording/cpu.pb.zst -- /opt/shop
kprof --wall -F 99 --lines -o recording/wall.pb.zst -- /opt/shop
kprof -F 99 -U -o cache/stripped.pb.zst -- /opt/stripped/shop
kprof cache add --cache-dir cache /opt/stripped/shop /opt/shop.debug
rm -f cache/*.table
for options in "--label version=1" "--label version=2 --wall"; do
    kprof agent --store store --cgroup /sys/fs/cgroup/shop.service --interval 1s $options 2>../log &
    until grep -qs 'recording into' ../log; do sleep 0.1; done
    sh -c 'echo $$ >/sys/fs/cgroup/shop.service/cgroup.procs; exec /opt/shop'
    kill $!; wait; rm ../log
done
tar -c . | base64
"""
GROUPED = "--lines --group-by host --group-by service_name --group-by version"
STORE_QUESTIONS = [f"report SOURCE {GROUPED}",
                   f"report SOURCE {GROUPED} --group-by state --label profile_type=wall"]
QUESTIONS = {
    "recording": ["report SOURCE/cpu.pb.zst --lines --threads --pids --group-by host",
                  "report SOURCE/wall.pb.zst --lines --group-by state"],
    "cache": ["report SOURCE/stripped.pb.zst --lines --no-cache",
              "report SOURCE/stripped.pb.zst --lines --cache-dir SOURCE"],
    "store": STORE_QUESTIONS,
    "clickhouse": STORE_QUESTIONS,
}


def record(folder, scratch):
    shop = build_workload("freestanding.c", "-static", "-nostdlib", "-Wl,-e,start,--build-id",
                          "-Wl,-z,noseparate-code", "-fno-ident", f"-ffile-prefix-map={ROOT}=/src",
                          name="shop")
    run("strip", "-o", scratch / "stripped", shop)
    run("objcopy", "--only-keep-debug", shop, scratch / "debug")
    with Vm(KERNELS[-1]) as vm:
        vm.put(shop, "/opt/shop")
        vm.put(scratch / "stripped", "/opt/stripped/shop")
        vm.put(scratch / "debug", "/opt/shop.debug")
        archive = base64.b64decode(vm.run(f"({RECORD}) | grep -E '^[A-Za-z0-9+/=]+$'").stdout)
    with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
        tar.extractall(folder)


def push_and_dump(kprof, processes, server, folder):
    """The agent is killed before it has an interval of its own to add."""
    agent = Agent(kprof, folder / "store", "-p", processes.start("sleep", 600).pid, "--interval",
                  "1h", "--push", server.url("kprof", "?retention=off"))
    agent.wait_until_pushed()
    agent.kill()
    roll_up(kprof, server.url("kprof"), "kprof", [server])
    statements = ["CREATE DATABASE kprof"]
    # Views come last, or they would count the rows again as those are loaded.
    for name, engine in server.sql("SELECT name, engine FROM system.tables "
                                   "WHERE database = 'kprof' ORDER BY engine LIKE '%View', name"):
        statements += server.sql(f"SHOW CREATE TABLE kprof.{name} FORMAT TSVRaw")[0]
        if "View" not in engine and name != "leases":
            (rows,), = server.sql(f"SELECT * FROM kprof.{name} FORMAT Values")
            statements.append(f"INSERT INTO kprof.{name} VALUES {rows}")
    (folder / "clickhouse").mkdir()
    (folder / "clickhouse/tables.sql").write_text("\n".join(statements) + "\n")


def main(folder):
    with tempfile.TemporaryDirectory() as scratch, Processes() as processes:
        kprof = Kprof(scratch)
        record(folder, kprof.folder)
        server, = start_cluster(processes.start, kprof.folder, shards=1)
        push_and_dump(kprof, processes, server, folder)
        for kind, questions in QUESTIONS.items():
            source = server.url("kprof") if kind == "clickhouse" else folder / kind
            answers = {question: ask(kprof, question, source) for question in questions}
            (folder / kind / "expected.json").write_text(json.dumps(answers, indent=1) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute())
