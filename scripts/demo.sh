#!/bin/bash
# Builds kprof, profiles the distribution's own Python at work, and shows what it found.
set -euo pipefail
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/common.sh"

need_root "it installs packages and loads a BPF program"
scripts/install-deps.sh build demo
trap return_build_to_owner EXIT
echo "Building build/kprof"
make -j"$(nproc)" build/kprof >/dev/null

# step TITLE ARGUMENT...: shows a command of kprof, and runs it in build/demo.
step() {
	printf '\n# %s\n$ kprof %s\n' "$1" "${*:2}"
	(cd build/demo && ../kprof "${@:2}")
}

mkdir -p build/demo
step "Python packs its own library. It is stripped, has no frame pointers, and is given no flag." \
	-e cpu-clock --resident -d 5 -o run.pb.zst -o run.html -- \
	/usr/bin/python3 -m tarfile -c files.tar /usr/lib/python3.* /usr/include/linux
rm build/demo/files.tar
step "Where does the time go, and what makes it grow?" report -q run.pb.zst -n 8
step "Who calls one function, and what does that call?" \
	report -q run.pb.zst --sample-type cpu --callers TarFile.addfile -n 4
step "The heaviest stack that writes: Python, the C library and the kernel, in one piece." \
	report -q run.pb.zst --no-runtime --no-inline --focus ksys_write -o writes.folded
awk '$NF > most { most = $NF; stack = $0 } END { print stack }' build/demo/writes.folded |
	tr ';' '\n'
echo
echo "The interactive report, for a browser:  $PWD/build/demo/run.html"
echo "Next, a process of your own:            sudo build/kprof -p PID"
