/* Opening and reading files, among them those that a profiled process controls. All give -errno. */
#pragma once

#include <sys/stat.h>
#include <sys/types.h>

#include "base/container/buf.h"

/*
 * Opens a regular file for reading, and returns its descriptor. A FIFO, device or directory, or a
 * file of /proc or /sys, is never opened, and gives -ENOTSUP. `st` may be NULL.
 */
int file_open_regular(int dir_fd, const char *path, struct stat *st);

/*
 * The same, with `root_fd` as the root directory: no link or ".." leads out of it. Without
 * `follow_last`, a link as the last part of the path gives -ELOOP.
 */
int file_open_in_root(int root_fd, const char *path, bool follow_last, struct stat *st);

/* An O_PATH descriptor for anything within `root_fd`, such as a directory or a socket. */
int file_find_in_root(int root_fd, const char *path, bool follow_last);

/* Appends the rest of a file. More than `max_bytes` gives -EFBIG. */
int file_read_fd(int fd, size_t max_bytes, struct buf *out);
int file_read(int dir_fd, const char *path, size_t max_bytes, struct buf *out);

/* A short file of /proc or /sys as a string, less its last newline. What does not fit is cut. */
int file_read_text(int dir_fd, const char *path, char *text, size_t size);

/* Exactly `size` bytes at `offset`; -ENODATA if the file ends first. */
int file_read_at(int fd, void *data, size_t size, uint64_t offset);

int file_write_all(int fd, const void *data, size_t size);

/* How many of a file's `size_bytes` lie in holes. It moves the descriptor's offset. */
uint64_t file_hole_bytes(int fd, uint64_t size_bytes);

/* Makes a directory, and those above it that are missing. For links, see safe_dir.h. */
int file_make_dirs(const char *path, mode_t mode);

/*
 * The same, and returns its descriptor. -ELOOP if the path's last part is a link that belongs to
 * neither root nor the caller, since another user would then choose where files go.
 */
int file_open_dir_to_fill(const char *path, mode_t mode);

/* What follows the last slash. */
const char *path_base(const char *path);

/* A directory for readdir(); NULL with errno set if it cannot be opened. */
DIR *file_open_listing(int dir_fd, const char *path);
