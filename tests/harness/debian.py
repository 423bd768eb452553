"""Debian's packages of any architecture, unpacked into the cache and never installed.

apt runs with sources and state of its own, so this needs no root and changes nothing on the host.
"""

import contextlib
import fcntl
import os
import shutil
import tempfile
from pathlib import Path

from .paths import CACHE, HOST_ARCH
from .process import run

KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"
SUITE = "bookworm"


@contextlib.contextmanager
def locked(path):
    """Keeps other test processes from making `path` at the same time."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with open(f"{path}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def mirrors():
    """The URLs of Debian's main and security archives: this host's, or $KPROF_DEBIAN_MIRROR's."""
    if base := os.environ.get("KPROF_DEBIAN_MIRROR", "").rstrip("/"):
        return base, f"{base}-security"
    main, security = (run("apt-get", "indextargets", "--format", "$(REPO_URI)", f"Label: {label}")
                      .stdout.split() for label in ("Debian", "Debian-Security"))
    assert main, ("apt knows no Debian mirror: run apt-get update, or set "
                  "KPROF_DEBIAN_MIRROR to a URL that ends in /debian")
    # A root that debootstrap made lists no security archive.
    return main[0], security[0] if security else main[0].rstrip("/") + "-security"


def _configure(state, arch, suite=SUITE):
    for folder in ("lists/partial", "archives/partial", "empty"):
        (state / folder).mkdir(parents=True)
    (state / "status").touch()
    main, security = mirrors()
    (state / "sources.list").write_text(
        f"deb [signed-by={KEYRING}] {main} {suite} main\n"
        f"deb [signed-by={KEYRING}] {security} {suite}-security main\n")
    (state / "apt.conf").write_text(f"""
        #clear APT::Update;
        #clear APT::Architectures;
        #clear Acquire::IndexTargets::deb::DEP-11;
        APT {{ Architecture "{arch}"; Architectures {{ "{arch}"; }}; Install-Recommends "0"; }};
        Acquire {{ Languages "none"; Retries "3"; }};
        Dir::Etc {{ sourcelist "{state}/sources.list"; sourceparts "{state}/empty"; }};
        Dir::State "{state}";
        Dir::State::status "{state}/status";
        Dir::Cache "{state}";
        Dir::Cache::pkgcache "pkgcache.bin";
    """)
    return ["-c", state / "apt.conf"]


def _download(state, arch, packages, depth, suite):
    options = _configure(state, arch, suite)
    run("apt-get", *options, "update", "--error-on=any", timeout=600)
    if depth == "all":
        run("apt-get", *options, "install", "--download-only", "-y", *packages, timeout=1800)
    else:
        if depth == "direct":
            listing = run("apt-cache", *options, "depends", "--important", *packages).stdout
            packages = [line.split()[1] for line in listing.splitlines() if "Depends:" in line]
        run("apt-get", *options, "download", *packages, cwd=state / "archives", timeout=1800)
    return sorted((state / "archives").glob("*.deb"))


def unpacked(name, arch, packages, depth=None, suite=SUITE):
    """A folder in the cache that holds the packages' files.

    `depth` "direct" takes what metapackages point to in their place; "all" adds every dependency.
    """
    root = CACHE / f"{name}-{arch}"
    with locked(root):
        if not root.exists():
            with tempfile.TemporaryDirectory(dir=CACHE) as state:
                draft = Path(state) / "root"
                for package in _download(Path(state), arch, packages, depth, suite):
                    run("dpkg-deb", "--extract", package, draft, timeout=600)
                _make_links_relative(draft)
                shutil.move(draft, root)
    return root


def command_of(package, program):
    """The words that run a program of Debian 12's, with its own libraries, on any distribution."""
    root = unpacked(package, HOST_ARCH, [package], depth="all")
    folders = [*root.glob("lib/*-linux-gnu"), *root.glob("usr/lib/*-linux-gnu")]
    return [next(folders[0].glob("ld-linux*")), "--library-path", ":".join(map(str, folders)),
            root / program.lstrip("/")]


def source_tree(package, suite=SUITE, is_patched=True):
    """A folder in the cache that holds a source package, with or without Debian's patches."""
    root = CACHE / f"{package}-source"
    with locked(root):
        if not root.exists():
            with tempfile.TemporaryDirectory(dir=CACHE) as folder:
                state = Path(folder)
                options = _configure(state, HOST_ARCH, suite)
                listing = state / "sources.list"
                listing.write_text(listing.read_text().replace("deb [", "deb-src ["))
                run("apt-get", *options, "update", "--error-on=any", timeout=600)
                if not is_patched:
                    options += ["-o", "DPkg::Source-Options=--no-check --skip-patches -x"]
                run("apt-get", *options, "source", package, cwd=state, timeout=1800)
                shutil.move(next(state.glob(f"{package}-*/")), root)
    return root


def _make_links_relative(root):
    for link in [path for path in root.rglob("*") if path.is_symlink()]:
        target = link.readlink()
        if target.is_absolute():
            link.unlink()
            link.symlink_to(os.path.relpath(root / target.relative_to("/"), link.parent))
