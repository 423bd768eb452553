/*
 * ELF files that lie uncompressed inside another file: a zip, a tar, or a program with libraries
 * appended. A loader can map such a member in place, as Android's does, and the kernel then tells
 * only the outer file and an offset.
 *
 * A member has a path of its own, by which a recording finds it again: "app.apk!/lib/x.so" in a
 * zip, and "bundle!0x3000", its offset, in anything else.
 */
#pragma once

#include <limits.h>

#include "base/io/cursor.h"

/* Outside a zip, a member's header is looked for this far before its code. */
#define ARCHIVE_SEARCH_BYTES_MAX (256 * MIB)

/* Zeroed stands for a whole file. */
struct archive_member {
	uint64_t start_off, size;
	char suffix[NAME_MAX + 1]; /* what its path adds to the outer file's */
};

/* The lowest offset at which a mapping of this file may be of a member; UINT64_MAX if none can. */
uint64_t archive_members_off(int fd);

/* The member whose code is mapped from `file_off` on. False if there is none. */
bool archive_member_at(int fd, uint64_t file_off, struct archive_member *member);

/*
 * Opens a regular file, or the one that holds the member that `path` names, within `root_fd` unless
 * that is negative. Returns its descriptor, or -errno as file_open_regular() does.
 */
int archive_open_path(int root_fd, const char *path, struct archive_member *member);

/* The same searches in a file's bytes: by an offset, and by a suffix. */
bool archive_find_at(struct cursor file, uint64_t file_off, struct archive_member *member);
bool archive_find_named(struct cursor file, const char *suffix, struct archive_member *member);
