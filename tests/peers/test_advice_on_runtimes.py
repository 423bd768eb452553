"""Advice on runtimes that Debian 12 does not install: `make test-advice`."""

import os
import re

from harness import WORKLOADS, run, tool
from harness.advice import Advice
from harness.conda import conda_prefix
from harness.debian import source_tree
from harness.runtimes.dotnets import ENV, publish_as_unknown_version


def test_java_17_is_named_where_11_is_too_old(kprof, tidily):
    old = conda_prefix("openjdk-11", "openjdk=11") / "bin"
    run(old / "javac", "-d", kprof.folder, WORKLOADS / "advice/Brief.java")

    def record(java):
        return kprof.record("-F", 199, "-U", "-v", "--no-interp", "--",
                            *tidily, java, "Brief", 1500)

    Advice("use Java 17 or later").given_for("jvm_too_old", record(old / "java"))
    followed = record(tool("java"))
    assert followed.folded.count(re.compile(r"Brief\."))
    assert not followed.stats["causes"]["jvm_too_old"]


def test_dotnet_that_is_not_read_writes_names_when_told_to(kprof, tidily):
    program = publish_as_unknown_version("Busy.cs", kprof.folder / "app")

    def record(**more):
        return kprof.record("-F", 199, "-U", "-v", "-o", "out.folded", "--", *tidily, program,
                            "frameless", 0.5, env={**ENV, "DOTNET_EnableDiagnostics": "1", **more})

    Advice("start it with DOTNET_PerfMapEnabled=1").given_for("dotnet_no_map", record())
    followed = record(DOTNET_PerfMapEnabled="1")
    assert kprof("report", "out.folded").folded.count(re.compile(r"Busy::Spin.*_\[j\]"))
    assert not followed.stats["causes"]["dotnet_no_map"]


def test_luajit_writes_names_when_built_to(kprof, spawn, tidily):
    def record(luajit):
        target = spawn(*tidily, luajit, WORKLOADS / "jit/hot.lua", ready="ready")
        result = kprof.record_pid(target.pid, "-U", cpu_seconds=0.2)
        target.kill()
        return result

    Advice("build it with XCFLAGS=-DLUAJIT_USE_PERFTOOLS").given_for("luajit_no_map",
                                                                     record("luajit"))
    source = source_tree("luajit")
    run("make", f"-j{os.cpu_count()}", "XCFLAGS=-DLUAJIT_USE_PERFTOOLS", "CCOPT=-O0",
        "BUILDMODE=static",
        cwd=source, timeout=1800, env=kprof.env)
    followed = record(source / "src/luajit")
    assert followed.folded.share(re.compile("TRACE_")) > 0.5
    assert not followed.stats["causes"]["luajit_no_map"]
