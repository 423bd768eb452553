#!/bin/bash
# Builds kprof, profiles the distribution's own xz, and shows where its time went.
set -euo pipefail
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/common.sh"

need_root "it installs packages and loads a BPF program"
scripts/install-deps.sh build demo
trap return_build_to_owner EXIT
echo "Building build/kprof"
make -j"$(nproc)" build/kprof >/dev/null

mkdir -p build/demo
echo
echo "Profiling 3 seconds of: base64 /dev/urandom | xz"
echo "Both are stock programs, stripped and without frame pointers. Their own functions show as"
echo "[file+address]; the C library's and the kernel's have names."
echo
build/kprof -d 3 -o build/demo/xz.html -o build/demo/xz.svg -o build/demo/xz.pb.zst -- \
	sh -c 'timeout 3 base64 /dev/urandom | xz -1 >/dev/null'
echo
build/kprof report build/demo/xz.pb.zst -f table
echo
echo "The interactive report, for a browser:  $PWD/build/demo/xz.html"
echo "Next, a process of your own:            sudo build/kprof -p PID"
