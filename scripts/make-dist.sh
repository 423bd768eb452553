#!/bin/bash
# make-dist.sh PATH/NAME.tar.gz: packs the sources under NAME/. The same tree gives the same bytes.
set -euo pipefail
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/common.sh"

name=$(basename "$1" .tar.gz)
if [[ -e .git ]]; then
	list=(git ls-files -z)
	time=$(git log -1 --format=%ct)
else
	list=(find . '(' -path ./build -o -path "./$(realpath -m --relative-to=. "${1%/*}")"
		-o -name node_modules -o -name __pycache__ ')' -prune -o ! -type d -printf '%P\0')
	time=$(stat -c %Y Makefile)
fi
mkdir -p "${1%/*}"
"${list[@]}" | LC_ALL=C sort -z |
	tar --create --null --files-from=- --transform="s|^|$name/|S" --format=gnu \
		--mtime="@${SOURCE_DATE_EPOCH:-$time}" --owner=0 --group=0 --numeric-owner \
		--mode=u+w,go-w,a+rX | gzip -9n >"$1.part"
mv "$1.part" "$1"
echo "Wrote $1"
