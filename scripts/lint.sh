#!/bin/bash
# lint.sh [--fix] [--built] [FILE|FOLDER...]: checks those, or the whole tree.
#   --fix    formats C files first
#   --built  leaves out gcc's warnings where a build with WERROR=1 has shown them already
set -uo pipefail

fix='' built='' paths=() failed=()
for argument; do
	case $argument in
	--fix) fix=1 ;;
	--built) built=1 ;;
	*) paths+=("$(realpath -e --relative-to="$(dirname "$0")/.." -- "$argument")") || exit 2 ;;
	esac
done
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/common.sh"

files=$(find "${paths[@]:-.}" \( -name .git -o -name node_modules -o -path ./build \) -prune \
	-o -type f -print | sed 's|^\./||' | sort)

# matching PATTERN [EXCEPT]
matching() {
	grep -E "$1" <<<"$files" | grep -vE "${2:-^$}"
}

# check NAME XARGS-ARGUMENT...: runs a command on the files named on standard input.
check() {
	local name=$1

	shift
	xargs --no-run-if-empty --delimiter '\n' "$@" || failed+=("$name")
}

# clang-tidy also gives clang's own warnings. It counts those that it hides; that is noise.
tidy() {
	check clang-tidy -P"$(nproc)" -I{} clang-tidy --quiet {} -- -fno-caret-diagnostics "$@"
}

# Each version of clang-format lays some code out in its own way, so there is one for every host.
format_c() {
	local command=(clang-format-14)

	if ! command -v "${command[0]}" >/dev/null; then
		mapfile -t command < <(PYTHONPATH=tests /usr/bin/python3 -B -c 'from harness import debian
print(*debian.command_of("clang-format-14", "/usr/bin/clang-format-14"), sep="\n")')
	fi
	check clang-format "${command[@]:-false}" "$@" < <(matching '\.(c|h|cc|cpp)$')
}

check_c() {
	local flags bpf_flags compiled='^(user|tests/(unit|fuzz|bench))/.*\.c$'

	[[ $fix ]] && format_c -i
	format_c --dry-run --Werror
	check layers scripts/check-layers.py < <(matching '^(user|bpf|include)/.*\.[ch]$')
	[[ $(matching '\.c$') ]] || return
	make generated WERROR=1 >/dev/null || failed+=(build)
	{ read -r -a flags && read -r -a bpf_flags; } < <(make print-flags)
	tidy "${flags[@]}" < <(matching '\.c$' '\.bpf\.c$')
	tidy "${bpf_flags[@]}" < <(matching '\.bpf\.c$')
	check gcc -P"$(nproc)" -n1 gcc "${flags[@]}" -Wa,-Ibuild/gen -Werror -c -o /dev/null \
		< <(matching '\.c$' "\.bpf\.c$|^tests/toy/${built:+|$compiled}")
}

check_web() {
	[[ $(matching '\.(m?js|css|html)$') ]] || return
	make web-modules && npm --prefix tests/web run --silent lint || failed+=("npm run lint")
}

check_c
check shellcheck shellcheck --external-sources < <(matching '\.sh$|^\.ci/run$')
# shellcheck disable=SC2016 # the inner shell expands it
check gofmt sh -c '! gofmt -l "$@" 2>&1 | grep .' - < <(matching '\.go$')
check flake8 flake8 < <(matching '\.py$')
check mypy mypy --strict --follow-imports=skip --ignore-missing-imports --no-error-summary \
	--cache-dir=build/mypy < <(matching '\.py$' '^tests/')
check_web
((${#paths[@]})) || scripts/check-advice.py || failed+=(advice)

((${#failed[@]} == 0)) || die "failed: ${failed[*]}"
