"""Programs that use each allocator, with private copies of the libraries that get probes."""

import collections
import functools
import shutil
import subprocess
import sysconfig
import tempfile
from pathlib import Path

from .paths import BUILD, HOST_ARCH, WORKLOADS
from .workload import build_workload

MACHINE = {"amd64": "x86_64", "arm64": "aarch64"}[HOST_ARCH]
LIBRARIES = ("libc", "libjemalloc", "libtcmalloc_minimal", "libmimalloc")
ALLOCATORS = ["glibc", "musl", "jemalloc", "tcmalloc", "mimalloc",
              "glibc-static", "musl-static", "jemalloc-static", "tcmalloc-static"]
UNLIMITED = ("--max-overhead", 10000)


@functools.cache
def private_libraries():
    """A folder of copies, so that no probe is put on a file that the host's processes map."""
    system = Path(f"/usr/lib/{MACHINE}-linux-gnu")
    sources = {path.name: path for name in LIBRARIES for path in system.glob(f"{name}.so.?")}
    sources["ld-musl.so"] = Path(f"/usr/lib/{MACHINE}-linux-musl/libc.so")
    newest = max(int(path.stat().st_mtime) for path in sources.values())
    folder = BUILD / "workloads" / f"allocators-{newest}"
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        draft = Path(tempfile.mkdtemp(dir=folder.parent))
        for name, path in sources.items():
            shutil.copy(path, draft / name)
        draft.chmod(0o755)
        try:
            draft.rename(folder)
        except OSError:  # another test process was first
            shutil.rmtree(draft)
    return folder


def private_env(**more):
    return {"LD_LIBRARY_PATH": str(private_libraries()), **more}


def build_with(allocator, source, *flags):
    """`allocator` is a name such as "jemalloc", or "jemalloc-static"."""
    name, _, static = allocator.partition("-")
    library = {"tcmalloc": "tcmalloc_minimal"}.get(name, name)
    flags = ["-fno-builtin", *flags]
    if name == "musl":
        loader = f"-Wl,--dynamic-linker={private_libraries()}/ld-musl.so"
        return build_workload(source, *flags, "-static" if static else loader, cc="musl-gcc")
    if name == "glibc":
        return build_workload(source, *flags, *(["-static"] if static else []))
    if static:
        return build_workload(source, *flags, f"-l:lib{library}.a", "-lstdc++", "-lm")
    return build_workload(source, *flags, "-Wl,--no-as-needed", f"-l{library}")


def expected_totals(text):
    """From what workloads/heap/sites.h prints: bytes by site, allocated and leaked."""
    allocated, leaked = collections.Counter(), collections.Counter()
    for words in map(str.split, text.splitlines()):
        if len(words) == 3 and words[1].isdigit() and words[2].isdigit():
            allocated[words[0]] += int(words[1])
            leaked[words[0]] += int(words[2])
    return allocated, leaked


def site_totals(folded, sites):
    """The same from a profile. The C library's own blocks, as for a new thread, are left out."""
    own = folded.where(lambda stack: not any("pthread_create" in frame for frame in stack))
    return collections.Counter({site: own.count(site) for site in sites})


def record_both(kprof, *command, options=()):
    """What the program says that it allocated and leaked, and the profiles of both."""
    result = kprof.record("--alloc", "--leaks", *UNLIMITED, *options, "-o", "heap.pb.zst", "--",
                          *command, env=private_env())
    assert result.stats["lost"] == 0
    assert result.stats["complete_stacks"] == result.stats["samples"]
    profiles = [kprof("report", "--sample-type", name, "heap.pb.zst").folded
                for name in ("alloc", "leaks")]
    return expected_totals(result.stdout), profiles


def check_sizes(kprof, allocator, rounds, margin):
    """Holds each site of workloads/heap/sizes.c to its total, with the default sampling."""
    (allocated, leaked), (alloc, leaks) = record_both(kprof, build_with(allocator, "heap/sizes.c"),
                                                      rounds)
    errors = {site: alloc.count(site) / total - 1 for site, total in allocated.items()}
    errors["--leaks"] = leaks.count("the_leak") / leaked.total() - 1
    assert max(map(abs, errors.values())) < margin, errors
    assert allocated.total() > 1000 * leaked.total()
    assert leaks.share("the_leak") > 0.95
    return errors


def start_leaky_service(spawn, *prefix, **options):
    """workloads/heap/service.py, waiting for the line that has it serve its requests."""
    module = build_workload("heap/leaky.c", "-shared", "-fPIC",
                            f"-I{sysconfig.get_path('include')}", name="leaky.so")
    env = private_env(PYTHONPATH=str(module.parent), PATH="/usr/bin:/bin")
    return spawn(*prefix, "/usr/bin/python3", WORKLOADS / "heap/service.py", ready="ready",
                 stdin=subprocess.PIPE, env=env, **options)


def release(process):
    """Gives a waiting workload its line."""
    process.stdin.write("\n")
    process.stdin.flush()
