#!/bin/bash
# install-deps.sh [GROUP...]: installs what is missing from those groups of packages.txt.
# The groups are build (the default), demo, test, bench, truth, runtimes, package, arm64 and
# checked.
set -euo pipefail
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/common.sh"

POLICY=/usr/sbin/policy-rc.d

# Prints each entry of the groups that is neither installed nor made needless by its program.
missing_entries() {
	local installed gcc group entry program

	gcc=$(LC_ALL=C apt-cache depends gcc 2>/dev/null | sed -n 's/.*Depends: gcc-\([0-9]*\)$/\1/p')
	installed=$(dpkg-query --show --showformat '${db:Status-Status} ${Package}\n')
	while read -r group entry program; do
		[[ " $* " == *" $group "* ]] || continue
		[[ $program ]] && command -v "$program" >/dev/null && continue
		grep -qxE "installed (${entry//+/\\+})" <<<"$installed" || echo "$entry"
	done < <(sed -n "s/@GCC@/$gcc/; /^[a-z]/p" scripts/packages.txt)
}

# Prints the first of "a|b" that apt can install.
choose() {
	local package

	for package in ${1//|/ }; do
		[[ $package != none ]] || return 0
		if [[ $1 != *"|"* ]] ||
			[[ $(LC_ALL=C apt-cache policy "$package") == *"Candidate: "[0-9]* ]]; then
			echo "$package"
			return
		fi
	done
	die "apt has none of ${1//|/, }"
}

# The tests start their own servers, so a package's service must not run, now or after a boot.
install_without_services() {
	local unit

	if [[ ! -e $POLICY ]]; then
		trap 'rm -f $POLICY' EXIT
		printf '#!/bin/sh\nexit 101\n' >$POLICY
		chmod +x $POLICY
	fi
	DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
		-o DPkg::Lock::Timeout=300 -o Acquire::Retries=3 -o Dpkg::Use-Pty=0 \
		${CI:+-o Dpkg::Options::=--force-unsafe-io} "$@" >/dev/null
	[[ -d /run/systemd/system ]] || return 0
	for unit in $(dpkg-query --listfiles "$@" | grep '/systemd/system/[^/@]*\.service$'); do
		systemctl --quiet disable "${unit##*/}" || true
	done
}

(($#)) || set -- build
for group; do
	grep -q "^$group " scripts/packages.txt || die "scripts/packages.txt has no group $group"
done
if ! command -v dpkg-query >/dev/null; then
	echo "This is not Debian or Ubuntu: install the like of scripts/packages.txt by hand." >&2
	exit 0
fi
mapfile -t entries < <(missing_entries "$@")
((${#entries[@]})) || exit 0

need_root "it has to install ${entries[*]}"
apt-get update -qq || echo "apt-get update failed; trying with the lists at hand" >&2
packages=()
# Again, since only apt's lists tell the version of a gcc that is not installed.
for entry in $(missing_entries "$@"); do
	package=$(choose "$entry")
	packages+=(${package:+"$package"})
done
((${#packages[@]})) || exit 0
echo "Installing ${packages[*]}"
install_without_services "${packages[@]}"
