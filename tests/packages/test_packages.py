"""Outside the checkout, each way of getting kprof profiles a program without frame pointers."""

import os
import shutil

import pytest

from harness import BUILD, KPROF, ROOT, Folded, build_workload, free_port, run
from harness.advice import Advice
from harness.fleet.agent import WITH_BRIEF_TARGET

STATIC = BUILD / "static/kprof"
JOB = "-F 499 -o - -o hot.html -o hot.pb.zst -- ./hot 0.5"


def check_main_job(shell, folder, program):
    shutil.copy(build_workload("hot.c", "-fomit-frame-pointer"), folder)
    assert Folded(shell(f"{program} {JOB}").stdout).share("_start", "main", "hot") > 0.8
    assert "<html" in (folder / "hot.html").read_text()


def check_annotate(root, program):
    assert "INSTRUCTION" in root.run(f"{program} annotate hot hot.pb.zst").stdout


def test_lintian_has_nothing_to_say(packager):
    done = packager.run("lintian --fail-on error,warning build/deb/*.deb", status=None)
    assert (done.returncode, done.stdout) == (0, "")


def test_debian_packages_bring_what_they_need_and_leave_nothing(packager, fresh_root):
    for package in packager.tree.glob("build/deb/*.deb"):
        shutil.copy(package, fresh_root.tree)
    apt = "sudo DEBIAN_FRONTEND=noninteractive apt-get -y"
    fresh_root.run(f"{apt} update && {apt} install ./kprof_*.deb")
    check_main_job(fresh_root.run, fresh_root.tree, "sudo kprof")
    check_annotate(fresh_root, "sudo kprof")
    assert (fresh_root.path / "lib/systemd/system/kprof-agent.service").exists()
    assert not list(fresh_root.path.glob("etc/systemd/system/*/kprof*"))

    fresh_root.run(f"{apt} --no-install-recommends install ./libkprof0_* ./libkprof-dev_* pkgconf")
    assert "-lxxhash" in fresh_root.run("pkg-config --static --libs libkprof").stdout
    fresh_root.run(f"{apt} purge kprof libkprof0 libkprof-dev")
    assert fresh_root.run("sudo find /etc /usr -name '*kprof*'").stdout == ""


def test_static_file_needs_no_library(fresh_root):
    assert "NEEDED" not in run("readelf", "--dynamic", STATIC).stdout
    shutil.copy(STATIC, fresh_root.tree)
    check_main_job(fresh_root.run, fresh_root.tree, "sudo ./kprof")
    check_annotate(fresh_root, "sudo ./kprof")
    assert "user\n" in fresh_root.run("sudo ./kprof --as user -o id.txt -- id -un").stdout


@pytest.mark.parametrize("option, value", [
    ("--listen", "127.0.0.1:{}"), ("--push", "clickhouse://127.0.0.1:{}/kprof"),
])
def test_static_file_says_that_it_has_no_network_features(tmp_path, option, value):
    words = ["agent", "--store", tmp_path / "store", "--no-cache", option,
             value.format(free_port())]
    refusal = run(*WITH_BRIEF_TARGET, STATIC, *words, status=1).stderr
    Advice("this static build of kprof leaves out what needs {}: use the ordinary build") \
        .taken_from(refusal)
    run(*WITH_BRIEF_TARGET, KPROF, *words)


def build_and_run(tree):
    """These settings let ccache, where there is one, serve the build."""
    env = {name: value for name, value in os.environ.items()
           if not name.startswith("MAKE") and name != "BUILD"}
    run("make", f"-j{os.cpu_count()}", "install", f"PREFIX={tree.parent}/prefix", cwd=tree,
        timeout=3600, env={**env, "CCACHE_BASEDIR": tree, "CCACHE_NOHASHDIR": "1"})
    shutil.rmtree(tree)
    check_main_job(lambda command: run("sh", "-c", command, cwd=tree.parent), tree.parent,
                   "prefix/bin/kprof --no-cache")


def test_build_from_a_clone(tmp_path):
    run("git", "-c", "safe.directory=*", "clone", f"file://{ROOT}", tmp_path / "clone")
    build_and_run(tmp_path / "clone")


def test_build_from_the_tarball_which_packs_itself_again(tmp_path):
    tarball = max(BUILD.glob("kprof-*.tar.gz"), key=os.path.getmtime)
    run("tar", "-xf", tarball, "-C", tmp_path)
    [tree] = tmp_path.iterdir()
    run("make", "dist", "BUILD=build", cwd=tree)
    assert (tree / "build" / tarball.name).read_bytes() == tarball.read_bytes()
    build_and_run(tree)
