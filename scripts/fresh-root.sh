#!/bin/bash
# fresh-root.sh DIR COMMAND: runs a shell command in a clone of HEAD inside a minimal Debian 12, as
# a user who may use sudo. DIR is made with debootstrap unless it exists, and is left for the caller
# to remove. $KPROF_DEBIAN_MIRROR picks the mirror.
set -euo pipefail
(($# == 2)) || { echo "usage: $0 DIR COMMAND" >&2 && exit 2; }
root=$(realpath -m -- "$1")
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/common.sh"

HOME_DIR=/home/user
# What decides how this host reaches its package mirrors.
NETWORK_FILES=(/etc/hosts /etc/resolv.conf /usr/local/share/ca-certificates)

bootstrap() {
	local path

	debootstrap --variant=minbase --include=sudo bookworm "$root" \
		${KPROF_DEBIAN_MIRROR:+"$KPROF_DEBIAN_MIRROR"} >/dev/null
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
[[ -e $root ]] || bootstrap
[[ -d $root$HOME_DIR/kprof ]] || die "$root was not made by this script"
exec unshare --mount bash -ec "$(declare -f enter); enter \"\$@\"" enter "$root" "$2"
