#!/bin/bash
# Run by make: names the Debian package of each tool or header that the build lacks.
set -u

missing=()

need_tool() {
	command -v "$1" >/dev/null || missing+=("$2")
}

read -r -a cc <<<"${CC:-gcc}"
need_tool "${cc[0]}" gcc
need_tool "${CLANG:-clang}" clang
need_tool "${BPFTOOL:-bpftool}" bpftool
need_tool protoc protobuf-compiler
need_tool protoc-gen-c protobuf-c-compiler

if command -v "${cc[0]}" >/dev/null; then
	while read -r header package elsewhere; do
		printf '#if !__has_include(<%s>) && !__has_include(<%s>)\n#error\n#endif\n' \
			"$header" "${elsewhere:-$header}" |
			"${cc[@]}" -E -x c - >/dev/null 2>&1 || missing+=("$package")
	done <<-END
		stdio.h libc6-dev
		bpf/libbpf.h libbpf-dev
		libelf.h libelf-dev
		elfutils/libdw.h libdw-dev
		elfutils/debuginfod.h libdebuginfod-dev
		zstd.h libzstd-dev
		libdeflate.h libdeflate-dev
		zlib.h zlib1g-dev
		lzma.h liblzma-dev
		xxhash.h libxxhash-dev
		yajl/yajl_gen.h libyajl-dev
		unistr.h libunistring-dev
		libiberty/demangle.h libiberty-dev demangle.h
		protobuf-c/protobuf-c.h libprotobuf-c-dev
		curl/curl.h libcurl4-openssl-dev
		microhttpd.h libmicrohttpd-dev
		capstone/capstone.h libcapstone-dev
		curses.h libncurses-dev
	END
fi

if ((${#missing[@]})); then
	echo "kprof cannot be built without: ${missing[*]}" >&2
	echo "  sudo apt-get install ${missing[*]}" >&2
	echo "or, for all that the build needs: sudo scripts/install-deps.sh build" >&2
	exit 1
fi
