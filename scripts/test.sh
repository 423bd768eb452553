#!/bin/bash
# Installs what is missing, then runs the linters and every test. Ends with "N passed, N failed".
set -uo pipefail
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/common.sh"

LOGS=build/logs
stages=()

# stage NAME COMMAND...: runs the command in the background, into its log.
stage() {
	local name=$1 start=$SECONDS

	shift
	stages+=("$name")
	{
		if "$@" >"$LOGS/$name.log" 2>&1 </dev/null; then
			echo "ok      $name ($((SECONDS - start)) s)"
			touch "$LOGS/$name.ok"
		else
			echo "FAILED  $name ($((SECONDS - start)) s)"
		fi
	} &
}

# count NAME WORDS: the sum of the numbers before those words on a stage's closing lines.
count() {
	grep -E '^[0-9]+ (passed|failed|errors?)\b' "$LOGS/$1.log" |
		grep -oE "[0-9]+ ($2)" | awk '{ sum += $1 } END { print sum + 0 }'
}

# Shows the logs of what failed, and exits. A stage that fails outside a test counts as one failure.
finish() {
	local name passed=0 failed=0 failures

	wait
	for name in "${stages[@]}"; do
		passed=$((passed + $(count "$name" passed)))
		[[ -e $LOGS/$name.ok ]] && continue
		failures=$(count "$name" 'failed|error')
		failed=$((failed + (failures ? failures : 1)))
		printf '\n==== %s\n' "$LOGS/$name.log"
		grep -vE '^  (CC|AR|LINK) ' "$LOGS/$name.log" | tail -n 300
	done
	printf '\n%d passed, %d failed\n' "$passed" "$failed"
	exit $((failed > 0))
}

need_root "it installs packages and loads BPF programs"
scripts/install-deps.sh build demo test || exit
trap return_build_to_owner EXIT
rm -rf $LOGS
mkdir -p $LOGS
export WERROR=1 PYTHONDONTWRITEBYTECODE=1

stage build make -j"$(nproc)" all web-modules
wait
[[ -e $LOGS/build.ok ]] || finish

# The tests often wait; compilers and linters take the time that they leave.
stage e2e make test-e2e
stage vm make test-vm
stage unit nice make test-unit test-fuzz
stage lint nice scripts/lint.sh --built
stage other-builds nice make bench-programs bpf-arm64
finish
