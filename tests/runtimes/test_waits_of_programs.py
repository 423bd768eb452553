"""--wakers and --wall on programs from conda-forge."""

import re

import pytest
from harness import WORKLOADS, run, wait_for
from harness.conda import conda_prefix
from harness.runtimes.java import Jdk
from harness.wakers import wakers_of

# PostgreSQL refuses to run as root.
NOT_ROOT = ("unshare", "--user", "--ipc")


def test_row_lock_waits_under_pgbench_lead_to_the_committing_backend(kprof, spawn, public_dir):
    programs = conda_prefix("postgresql", "postgresql") / "bin"
    run(*NOT_ROOT, programs / "initdb", "-N", "-U", "postgres", "-A", "trust", public_dir / "db")
    server = spawn(*NOT_ROOT, programs / "postgres", "-D", public_dir / "db", "-k", public_dir,
                   "-c", "listen_addresses=", "-c", "fsync=off")
    client = ("-h", public_dir, "-U", "postgres", "--dbname", "postgres")
    try:
        wait_for(lambda: not run(programs / "pg_isready", *client, status=None).returncode,
                 "the server")
        run(programs / "pgbench", *client, "-i")
        running = kprof.start_record("--off-cpu", "--wakers", "-p", server.pid, "-o", "-",
                                     "-o", "run.pb.zst")
        run(programs / "pgbench", *client, "-c", 8, "-T", 3)
        folded = running.stop().folded
    finally:
        server.terminate()
        server.wait()
    wakers = wakers_of(folded, "XactLockTableWait")
    assert wakers.share("[woken by postgres]", "PostgresMain", "CommitTransactionCommand") > 0.9
    assert wakers_of(folded, "secure_read").share("[woken by pgbench]", re.compile("^PQ")) > 0.8


@pytest.mark.parametrize("release", [21, 25])
def test_java_s_virtual_threads_are_said_to_be_unseen(kprof, release):
    command = Jdk.conda(release).command(WORKLOADS / "waits/Virtual.java")
    assert "virtual threads cannot be seen" in kprof.record("--wall", "--", *command).stderr
