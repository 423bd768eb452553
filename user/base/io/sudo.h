/* The user on whose behalf kprof runs: under sudo it has root's rights, but works for another. */
#pragma once

#include <sys/types.h>

#include "base/macros.h"

/* What chown() leaves alone. */
#define SUDO_NO_ID UINT32_MAX

/* The IDs of the user who ran sudo; SUDO_NO_ID unless kprof is root through sudo. */
uid_t sudo_uid(void);
gid_t sudo_gid(void);

/* Whether kprof is root for another user. */
bool sudo_has_user(void);

/* Whether a file's owner is root, kprof's own user, or the user who ran sudo. */
bool sudo_trusts(uid_t owner);
