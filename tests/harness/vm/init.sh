#!/bin/busybox sh
# shellcheck shell=dash
# The guest's first process. It serves requests from a virtio port, one at a time: a line with
# two sizes, a script, and the script's input. The answer is a line with the exit status, a line
# with two sizes, the output and the errors.

/bin/busybox --install -s /bin
export PATH=/usr/local/bin:/usr/bin:/usr/sbin:/bin HOME=/root
mkdir -p /proc /sys /dev /etc /root /run /usr/bin /lib/modules
mkdir -m 1777 /tmp
chmod 755 /
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs devtmpfs /dev
mount -t cgroup2 cgroup2 /sys/fs/cgroup
mount -t tracefs tracefs /sys/kernel/tracing
mount -t securityfs securityfs /sys/kernel/security
ln -s /proc/self/fd /dev/fd
ln -s fd/0 /dev/stdin
ln -s fd/1 /dev/stdout
ln -s fd/2 /dev/stderr
printf 'root:x:0:0::/root:/bin/sh\nnobody:x:65534:65534::/:/bin/sh\n' >/etc/passwd
printf 'root:x:0:\nnogroup:x:65534:\n' >/etc/group
ip link set lo up
for module in /boot/*.ko; do
	[ -e "$module" ] && insmod "$module"
done

until ls /dev/vport*p1 >/dev/null 2>&1; do
	usleep 10000
done
exec 3<>"$(ls /dev/vport*p1)"
echo ready >&3

receive() {
	[ "$1" = 0 ] || dd bs=64k count="$1" iflag=fullblock,count_bytes status=none <&3
}

cd /tmp || exit
while :; do
	# The port reads as closed while a saved guest is being restored.
	read -r script_size input_size <&3 || continue
	receive "$script_size" >/run/script
	receive "$input_size" >/run/input
	sh /run/script </run/input >/run/output 2>/run/errors 3>&-
	echo "$?" >&3
	# Copies, because a process left in the background may still be writing.
	cp /run/output /run/output.sent
	cp /run/errors /run/errors.sent
	echo "$(stat -c %s /run/output.sent) $(stat -c %s /run/errors.sent)" >&3
	cat /run/output.sent /run/errors.sent >&3
	rm /run/script /run/input /run/output* /run/errors*
done
