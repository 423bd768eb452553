# shellcheck shell=bash
# Sourced by the scripts beside it: goes to the top of the tree, and has what they share.

cd "$(dirname "${BASH_SOURCE[0]}")/.." || exit

# sudo cuts PATH down; toolchains that were installed without apt are still of use.
user_home=$(getent passwd "${SUDO_USER:-$(id -un)}" | cut -d: -f6)
PATH=$PATH:/usr/sbin:/sbin:/usr/local/go/bin:$user_home/.cargo/bin
if [[ -d $user_home/.rustup ]]; then
	export RUSTUP_HOME=${RUSTUP_HOME:-$user_home/.rustup}
fi

die() {
	echo "${0##*/}: $*" >&2
	exit 1
}

need_root() {
	((EUID == 0)) || die "$1, so it needs root: sudo $0"
}

# Leaves what was built under sudo to the owner of the tree, so that a plain `make` still works.
return_build_to_owner() {
	local path

	for path in build tests/web/node_modules; do
		if [[ -n ${SUDO_USER:-} && -d $path && ! -L $path ]]; then
			chown -R --no-dereference --from=0 --reference=. "$path"
		fi
	done
}
