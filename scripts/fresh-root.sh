#!/bin/bash
# fresh-root.sh DIR COMMAND: runs a shell command in a clone of HEAD inside a minimal Debian, as a
# user who may use sudo. DIR is made unless it exists, and is left for the caller to remove.
# debootstrap's work is kept in the tests' cache. $KPROF_DEBIAN_SUITE picks the release (bookworm),
# and $KPROF_DEBIAN_MIRROR the mirror.
set -euo pipefail
(($# == 2)) || { echo "usage: $0 DIR COMMAND" >&2 && exit 2; }
root=$(realpath -m -- "$1")
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/common.sh"

SUITE=${KPROF_DEBIAN_SUITE:-bookworm}
BASE=${XDG_CACHE_HOME:-$HOME/.cache}/kprof-test/debootstrap-$SUITE
HOME_DIR=/home/user
# What decides how this host reaches its package mirrors.
NETWORK_FILES=(/etc/hosts /etc/resolv.conf /usr/local/share/ca-certificates)

bootstrap() {
	mkdir -p "${BASE%/*}"
	rm -rf --one-file-system "$BASE.draft"
	unshare --mount debootstrap --variant=minbase --include=sudo "$SUITE" "$BASE.draft" \
		${KPROF_DEBIAN_MIRROR:+"$KPROF_DEBIAN_MIRROR"} >&2
	mv "$BASE.draft" "$BASE"
}

make_root() {
	local path

	[[ -d $BASE ]] || bootstrap
	mkdir -p "${root%/*}"
	cp -a "$BASE" "$root"
	for path in "${NETWORK_FILES[@]}"; do
		[[ ! -e $path ]] || cp -rL --parents --remove-destination "$path" "$root"
	done
	echo force-unsafe-io >"$root/etc/dpkg/dpkg.cfg.d/throwaway"
	echo 'user ALL=(ALL) NOPASSWD: ALL' >"$root/etc/sudoers.d/user"
	chroot "$root" useradd --create-home user
	git -c safe.directory='*' clone --quiet --no-local . "$root$HOME_DIR/kprof"
	chroot "$root" chown -R user: $HOME_DIR
}

# Runs in a mount namespace of its own. After a mere chroot, tests could make no user namespace.
enter() {
	mount --bind "$1" "$1"
	cd "$1"
	mount -t proc proc proc
	mount --rbind /sys sys
	mount --rbind /dev dev
	pivot_root . mnt
	umount --lazy /mnt
	exec env -i /sbin/runuser --login user --command "cd kprof && $2"
}

need_root "it runs debootstrap"
[[ -e $root ]] || make_root
[[ -d $root$HOME_DIR/kprof ]] || die "$root was not made by this script"
exec unshare --mount bash -ec "$(declare -f enter); enter \"\$@\"" enter "$root" "$2"
