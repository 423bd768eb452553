"""Runs fuzzers for `make fuzz`: python3 -m harness.fuzz SECONDS NAME...

With 0 seconds, the build without libFuzzer runs once on each seed.
"""

import hashlib
import os
import re
import runpy
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from .paths import BUILD, ROOT
from .workload import build_workload

SOURCES = ROOT / "tests/fuzz"
OUTPUT = BUILD / "fuzz"


def parts(*pieces):
    """A seed of several parts, bytes or text, for fuzz_next_part()."""
    return b"\n--\n".join(piece.encode() if isinstance(piece, str) else piece for piece in pieces)


def small_library(source, *flags, **options):
    """A workload as a seed: an ELF file with no padding or C runtime to waste mutations on."""
    return build_workload(source, "-shared", "-fPIC", "-nostdlib",
                          "-Wl,-z,noseparate-code,-z,norelro,-z,max-page-size=16", *flags,
                          **options)


def write_seeds(name, corpus):
    """tests/fuzz/fuzz_NAME.py has seeds(), which yields bytes, text or the paths of files."""
    corpus.mkdir(parents=True, exist_ok=True)
    script = SOURCES / f"fuzz_{name}.py"
    for seed in runpy.run_path(str(script))["seeds"]() if script.exists() else ():
        data = seed.read_bytes() if isinstance(seed, Path) else seed
        data = data.encode() if isinstance(data, str) else data
        (corpus / hashlib.sha1(data).hexdigest()).write_bytes(data)


def replay(name):
    with tempfile.TemporaryDirectory() as scratch:
        seeds = Path(scratch) / "seeds"
        write_seeds(name, seeds)
        status = subprocess.call([BUILD / "asan" / f"fuzz_{name}", *seeds.iterdir()], cwd=scratch,
                                 env={**os.environ, "TMPDIR": scratch})
    if status:
        print(f"FAILED fuzz_{name} on its seeds")
    return status == 0


def fuzz(name, seconds):
    corpus = OUTPUT / "corpus" / name
    log = OUTPUT / f"{name}.log"
    dictionary = SOURCES / f"fuzz_{name}.dict"
    write_seeds(name, corpus)
    command = [OUTPUT / f"fuzz_{name}", corpus, "-timeout=20", "-rss_limit_mb=2560",
               "-print_final_stats=1", f"-artifact_prefix={OUTPUT}/{name}-",
               f"-max_total_time={seconds}",
               *([f"-dict={dictionary}"] if dictionary.exists() else [])]
    memory = "/dev/shm" if shutil.disk_usage("/dev/shm").free > 1 << 30 else None
    with open(log, "w") as output, tempfile.TemporaryDirectory(dir=memory) as scratch:
        status = subprocess.call(command, stdout=output, stderr=output, cwd=scratch,
                                 env={**os.environ, "TMPDIR": scratch})
    text = log.read_text(errors="replace")
    if status:
        print(*text.splitlines()[-60:], f"FAILED fuzz_{name}: see {log}", sep="\n")
    else:
        runs = re.findall(r"number_of_executed_units: (\d+)", text)
        edges = re.findall(r" cov: (\d+)", text)
        print(f"fuzz_{name}: {runs[-1]} inputs, {edges[-1] if edges else 0} edges", flush=True)
    return status == 0


def main(seconds, *names):
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        passed = sum(pool.map(lambda name: fuzz(name, seconds) if int(seconds) else replay(name),
                              names))
    print(f"{passed} passed, {len(names) - passed} failed")
    return passed != len(names)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
