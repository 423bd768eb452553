#!/bin/bash
# make-deb.sh TARBALL VERSION DIR: builds the Debian packages from the tarball, in a new DIR.
set -euo pipefail
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/common.sh"

tarball=$1 version=$2 out=$3
maintainer="${DEBFULLNAME:-The kprof project} <${DEBEMAIL:-kprof@example.org}>"
build_depends=$(awk '$1 == "build" { print $2 }' scripts/packages.txt | paste -sd,)

command -v dh >/dev/null || die "debhelper is missing: sudo scripts/install-deps.sh package"
rm -rf "$out"
mkdir -p "$out/source"
cd "$out/source"
tar --extract --strip-components=1 --file "$tarball"
cp -r packaging/debian debian
control=$(<debian/control.in)
control=${control/@MAINTAINER@/"$maintainer"}
# kprof loads only the major version of Capstone that it was built against.
capstone=$(cc -E -P -include capstone/capstone.h -x c - <<<CS_API_MAJOR | tail -n 1)
control=${control/@CAPSTONE@/libcapstone$capstone}
echo "${control/@BUILD_DEPENDS@/"$build_depends"}" >debian/control
sed 's/^$/./; s/^/ /' LICENSES/BSD-2-Clause.txt >>debian/copyright
cat >debian/changelog <<END
kprof ($version) unstable; urgency=medium

  * Build kprof $version from its source tarball.

 -- $maintainer  $(date --utc --rfc-email --reference=Makefile)
END

# The variables of the make that called us are not meant for the package's build.
env -u MAKEFLAGS -u MAKELEVEL -u BUILD -u GEN -u PREFIX -u DESTDIR \
	dpkg-buildpackage --build=binary --no-sign
cd ..
rm -rf source
ls "$out"/*.deb
