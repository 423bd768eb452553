#!/bin/bash
# Run by make: names the package of each program or library of build-needs.txt that the build lacks.
# $OS_RELEASE stands in for /etc/os-release.
set -u

read -r -a cc <<<"${CC:-gcc}"
pkg_config=${PKG_CONFIG:-pkg-config}
declare -A programs=([gcc]=${cc[0]} [clang]=${CLANG:-clang} [bpftool]=${BPFTOOL:-bpftool})
missing=() too_old=()

# The distribution's ID, and those of the ones that it is like.
# shellcheck source=/dev/null
ids=" $(. "${OS_RELEASE:-/etc/os-release}" 2>/dev/null && echo "${ID:-} ${ID_LIKE:-}") "
case $ids in
*" debian "* | *" ubuntu "*) family=debian install='apt-get install' ;;
*" fedora "* | *" rhel "* | *" centos "*) family=redhat install='dnf install' ;;
*" arch "*) family=arch install='pacman -S --needed' ;;
*) family='' install='' ;;
esac

has_header() {
	local header

	for header in ${1//|/ }; do
		printf '#if !__has_include(<%s>)\n#error\n#endif\n' "$header" |
			"${cc[@]}" -E -x c - >/dev/null 2>&1 && return
	done
	return 1
}

# Without a compiler, no header can be looked for.
has() {
	if [[ $1 == *.h ]]; then
		! command -v "${cc[0]}" >/dev/null || has_header "$1"
	else
		command -v "${programs[$1]:-$1}" >/dev/null
	fi
}

# check_version MODULE OLDEST
check_version() {
	local found

	found=$("$pkg_config" --modversion "$1" 2>/dev/null) || return 0
	"$pkg_config" --atleast-version="$2" "$1" || too_old+=("$1 $2 or later, and this is $found")
}

while read -r need module debian redhat arch; do
	case $family in
	debian) package=$debian ;;
	redhat) package=$redhat ;;
	arch) package=$arch ;;
	*) package=${need%|*} ;;
	esac
	if ! has "$need"; then
		[[ " ${missing[*]} " == *" $package "* ]] || missing+=("$package")
	elif [[ $module == *">="* ]]; then
		check_version "${module%>=*}" "${module#*>=}"
	fi
done < <(grep '^[a-z]' "$(dirname "$0")/build-needs.txt")

exec >&2
if ((${#missing[@]})); then
	echo "kprof cannot be built without: ${missing[*]}"
	[[ -z $install ]] || echo "  sudo $install ${missing[*]}"
	if [[ $family == debian ]]; then
		echo "or, for all that the build needs: sudo scripts/install-deps.sh build"
	elif [[ $ids == *" rhel "* ]]; then
		echo "Some of them are in EPEL, or in CodeReady Builder (called crb or powertools)."
	fi
fi
if ((${#too_old[@]})); then
	printf 'kprof needs %s\n' "${too_old[@]}"
	echo "Put the pkgconfig folder of a newer build in PKG_CONFIG_PATH, or copy a static kprof from"
	echo "another host (docs/install.md)."
fi
((${#missing[@]} + ${#too_old[@]} == 0))
