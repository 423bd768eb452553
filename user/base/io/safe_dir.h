/*
 * Finding a directory to write in. If root follows a link that another user made, that user chooses
 * where root's files go, and which files they replace. So root follows such a link only to a
 * directory of that same user, who could write there anyway. The path is walked one part at a time,
 * so no link can be swapped in after it was checked.
 */
#pragma once

#include <sys/types.h>

/*
 * An O_PATH descriptor, or -errno: -ELOOP for a link that is not followed. `path` is relative to
 * `dir_fd`, which may be AT_FDCWD. Unless `make_mode` is 0, missing directories are made with it.
 */
int safe_dir_open(int dir_fd, const char *path, mode_t make_mode);

/* The same for the directory that holds the file at `path`. Nothing is made. */
int safe_dir_open_parent(int dir_fd, const char *path);
