"""kprof builds, installs and runs with the compilers, C libraries and headers of other hosts.

conda-forge has gcc, and sysroots with the glibc and the kernel headers of RHEL 8, 9 and 10. kprof's
other libraries are this host's, laid out as Red Hat does in a folder that only pkg-config knows.
Each build runs in the VM, since its BPF programs are not the ones that were tested.
"""

import os
import platform
from pathlib import Path

import pytest

from harness import ROOT, build_workload, run
from harness.conda import conda_prefix
from harness.debian import unpacked
from harness.paths import HOST_ARCH
from harness.vm import STEADY, Vm

LIBRARIES = next(Path("/usr/lib").glob("*-linux-gnu/libbpf.so")).parent
HEADERS = """bpf capstone curl curses.h dwarf.h elfutils gelf.h libdeflate.h libelf.h lzma lzma.h
    microhttpd.h ncurses_dll.h protobuf-c unctrl.h unistr.h unistring unitypes.h uniwidth.h xxhash.h
    yajl zconf.h zlib.h zstd.h zstd_errors.h"""
LINKED = "bpf deflate dw elf lzma protobuf-c unistring xxhash yajl z zstd"
# RHEL 10's glibc needs these.
X86_64_V3 = "level=13 +abm +avx +avx2 +bmi1 +bmi2 +f16c +fma +movbe +xsave +xsaveopt".split()


def lay_out_as_red_hat(prefix):
    """lib64, no folder for the architecture, libiberty's headers at the top, and no static yajl."""
    for folder in "include", "lib64/pkgconfig":
        (prefix / folder).mkdir(parents=True)
    for name in HEADERS.split():
        for source in Path("/usr/include", name), Path("/usr/include", LIBRARIES.name, name):
            if source.exists():
                (prefix / "include" / name).symlink_to(source)
    for name in "ansidecl.h", "demangle.h", "libiberty.h":
        (prefix / "include" / name).symlink_to(Path("/usr/include/libiberty", name))
    for name in "libiberty.a", *(f"lib{name}.so" for name in LINKED.split()):
        (prefix / "lib64" / name).symlink_to(LIBRARIES / name)
    (prefix / "lib64/pkgconfig/libbpf.pc").write_text(
        "Name: libbpf\nDescription: -\nVersion: 1.1\n"
        f"Cflags: -I{prefix}/include\nLibs: -L{prefix}/lib64 -lbpf\n")


def build_and_profile(folder, *settings, loader=None, **env):
    """Returns the installed files' folder."""
    run("make", "-f", "Makefile", f"-j{os.cpu_count()}", "install", f"BUILD={folder}/build",
        f"PREFIX={folder}/usr", "CFLAGS=-O1", *settings, cwd=ROOT, timeout=3600,
        env={"PATH": os.environ["PATH"], **env})
    with Vm("6.1", cpu_features=X86_64_V3, **STEADY) as vm:
        vm.put(folder / "usr/bin/kprof", "/usr/bin/kprof")
        if loader:
            vm.put(loader)
        hot = vm.put(build_workload("hot.c", "-fomit-frame-pointer"), "/tmp/hot")
        for capture in "bpf", "perf":
            done = vm.record("--no-children", "-F", 499, "-o", "-", "--", hot, 0.5, capture=capture)
            assert done.folded.share("_start", "main", "hot") > 0.8
    return folder / "usr"


@pytest.mark.parametrize("release, gcc, glibc", [(8, 8.5, 2.28), (9, 11, 2.34), (10, 15, 2.39)])
def test_rhel(tmp_path, release, gcc, glibc):
    tools = conda_prefix(f"rhel-{release}", f"gcc_impl_linux-64={gcc}", f"sysroot_linux-64={glibc}")
    assert f"RHEL_MAJOR {release}\n" in \
        next(tools.glob("*/sysroot/usr/include/linux/version.h")).read_text()
    lay_out_as_red_hat(tmp_path / "deps")
    # It runs on the newer glibc of the two, since the host's libraries need the host's.
    link = "-Wl,--allow-shlib-undefined"
    loader = next(tools.glob("*/sysroot/lib64/ld-linux-x86-64.so.2"))
    if glibc > float(platform.libc_ver()[1]):
        link += f",--dynamic-linker={loader},--disable-new-dtags,-rpath={loader.parent}:{LIBRARIES}"
    prefix = build_and_profile(tmp_path, f"CROSS_COMPILE={tools}/bin/x86_64-conda-linux-gnu-",
                               "PKG_CONFIG=pkg-config", f"LDFLAGS={link}", loader=loader,
                               PKG_CONFIG_LIBDIR=tmp_path / "deps/lib64/pkgconfig")
    assert " -lyajl " in next(prefix.glob("lib*/pkgconfig/libkprof.pc")).read_text()


def test_headers_of_linux_5_10(tmp_path):
    root = unpacked("linux-libc-dev-bullseye", HOST_ARCH, ["linux-libc-dev"], suite="bullseye")
    build_and_profile(tmp_path, f"CPPFLAGS=-isystem {root}/usr/include")
