"""What the build tells each distribution's user to install, and where it looks for libraries."""

import os

import pytest

from harness import ROOT, run

# ID and ID_LIKE, as each distribution has them.
RELEASES = {
    "ubuntu": "ID=ubuntu\nID_LIKE=debian",
    "fedora": "ID=fedora",
    "rhel": 'ID="rhel"\nID_LIKE="fedora"',
    "rocky": 'ID="rocky"\nID_LIKE="rhel centos fedora"',
    "arch": "ID=arch",
    "other": "ID=nixos",
}


def rows(name):
    return [line.split() for line in (ROOT / "scripts" / name).read_text().splitlines()
            if line[:1].isalpha()]


@pytest.fixture
def check(tmp_path):
    """Runs the check with a compiler that sees every header but those named."""
    def check_on(release, lacking=(), **env):
        for header in {row[0].split("|")[-1] for row in rows("build-needs.txt")} - set(lacking):
            (tmp_path / header).parent.mkdir(exist_ok=True)
            (tmp_path / header).touch()
        (tmp_path / "os-release").write_text(RELEASES[release])
        return run(ROOT / "scripts/check-deps.sh", status=None,
                   env={"PATH": os.environ["PATH"], "CC": f"gcc -nostdinc -I{tmp_path}",
                        "BPFTOOL": "true", "OS_RELEASE": tmp_path / "os-release", **env})

    return check_on


@pytest.mark.parametrize("release, advice", [
    ("ubuntu", "sudo apt-get install bpftool libdw-dev libiberty-dev libelf-dev"),
    ("fedora", "sudo dnf install bpftool elfutils-devel binutils-devel elfutils-libelf-devel"),
    ("rocky", "sudo dnf install bpftool elfutils-devel binutils-devel elfutils-libelf-devel"),
    ("arch", "sudo pacman -S --needed bpf libelf binutils"),
    ("other", "kprof cannot be built without: bpftool elfutils/libdw.h libiberty/demangle.h "
              "libelf.h"),
])
def test_what_is_missing_is_named_as_the_distribution_names_it(check, release, advice):
    done = check(release, ["elfutils/libdw.h", "libelf.h", "demangle.h"], BPFTOOL="no-bpftool")
    assert done.returncode == 1
    assert sorted(advice.split()) in [sorted(line.split()) for line in done.stderr.splitlines()]
    assert ("EPEL" in done.stderr) == (release == "rocky")


def test_library_that_is_too_old_is_refused_until_pkg_config_finds_a_newer(check, tmp_path):
    def with_libbpf(version):
        (tmp_path / "libbpf.pc").write_text(f"Name: libbpf\nDescription: -\nVersion: {version}\n")
        return check("rhel", PKG_CONFIG_PATH=tmp_path)

    refusal = with_libbpf("0.5.0")
    assert refusal.returncode == 1
    assert "kprof needs libbpf 1.1 or later, and this is 0.5.0" in refusal.stderr
    assert with_libbpf("1.2.0").returncode == 0


def test_installer_has_each_package_that_the_check_asks_debian_for():
    installed = {row[1].split("|")[0] for row in rows("packages.txt") if row[0] == "build"}
    assert {row[2] for row in rows("build-needs.txt")} == installed - {"make", "pkgconf"}


def test_folders_from_pkg_config_reach_both_compilers(tmp_path):
    for name, include in ("libbpf", "/opt/bpf/include"), ("yajl", "/opt/json/include/yajl"):
        (tmp_path / f"{name}.pc").write_text(
            f"Name: {name}\nDescription: -\nVersion: 2\nCflags: -I{include}\n")
    lines = run("make", "-f", "Makefile", "print-flags", cwd=ROOT,
                env={"PATH": os.environ["PATH"], "PKG_CONFIG_PATH": tmp_path}).stdout.splitlines()
    for flags in lines[0], lines[1]:
        assert {"-I/opt/bpf/include", "-I/opt/json/include"} < set(flags.split())
