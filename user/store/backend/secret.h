/* Passwords and tokens. They come from a file or the environment, and no error repeats one. */
#pragma once

#include "base/error.h"

#define SECRET_BYTES_MAX 8192

/*
 * The one line of the file `path`, or the value of `variable` if `path` is NULL, less the blanks
 * around it. The caller frees it. It is NULL if the variable is unset or empty.
 */
int secret_load(const char *path, const char *variable, char **secret, struct error *err);
