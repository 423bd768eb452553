"""make install and make uninstall."""

import os

from harness import BUILD, ROOT, run

FILES = """bin/kprof include/kprof/symbolize.h lib/libkprof.a lib/libkprof.so lib/libkprof.so.0
    lib/libkprof.so.{} lib/pkgconfig/libkprof.pc lib/systemd/system/kprof-agent.service
    share/bash-completion/completions/kprof share/man/man1/kprof.1
    share/fish/vendor_completions.d/kprof.fish share/zsh/site-functions/_kprof"""


def test_installed_files_work_and_uninstall_removes_only_them(tmp_path):
    stage = tmp_path / "a stage"
    prefix = stage / "opt/kprof"

    def make(target):
        # Other tests are using the build, so nothing may be rebuilt.
        kept = [f"--assume-old={BUILD / name}" for name in ("kprof", "libkprof.a", "libkprof.so")]
        run("make", *kept, target, f"BUILD={BUILD}", f"DESTDIR={stage}", "PREFIX=/opt/kprof",
            cwd=ROOT, env={"PATH": os.environ["PATH"]}, umask=0o077)
        return {path for path in stage.rglob("*") if not path.is_dir()}

    installed = make("install")
    version = run(prefix / "bin/kprof", "--version").stdout.split()[1]
    assert installed == {prefix / name for name in FILES.format(version).split()} == make("install")
    assert all(path.stat().st_mode & 0o444 == 0o444 for path in prefix.rglob("*"))
    assert "ExecStart=/opt/kprof/bin/kprof agent\n" in \
        (prefix / "lib/systemd/system/kprof-agent.service").read_text()
    assert "SYNOPSIS" in run("man", "-M", prefix / "share/man", "kprof").stdout
    run("bash", "-c", ". share/bash-completion/completions/kprof && complete -p kprof", cwd=prefix)

    (tmp_path / "root").symlink_to(stage)
    env = {"PATH": os.environ["PATH"], "PKG_CONFIG_PATH": prefix / "lib/pkgconfig",
           "PKG_CONFIG_SYSROOT_DIR": tmp_path / "root", "LD_LIBRARY_PATH": prefix / "lib"}
    flags = run("pkg-config", "--cflags", "--libs", "libkprof", env=env).stdout.split()
    run("gcc", "-x", "c", "-", *flags, "-o", tmp_path / "user", input="""
        #include <stdio.h>
        #include <kprof/symbolize.h>
        int main(void) { puts(kprof_version()); }""")
    assert run(tmp_path / "user", env=env).stdout == f"{version}\n"

    (prefix / "bin/other").touch()
    assert make("uninstall") == {prefix / "bin/other"}
