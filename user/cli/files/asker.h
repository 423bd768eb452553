/* Opening a file with the rights of the user who asks to see it, although kprof is root. */
#pragma once

#include <sys/stat.h>

/*
 * Like file_open_regular(), for a path that a profiled program chose. Root opens it with the rights
 * of the user who ran sudo, or without sudo with the rights that everyone has, in each folder from
 * / down. `path` may be relative to the current directory.
 */
int asker_open(const char *path, struct stat *st);
