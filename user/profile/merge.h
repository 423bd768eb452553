/* Adds one profile to another. */
#pragma once

#include "base/error.h"
#include "profile/profile.h"

/*
 * Adds samples and health, and widens the time range. A profile with no type yet takes the other's
 * description. -EINVAL, with both named, if their units differ.
 */
int profile_merge(struct profile *into, const struct profile *from, struct error *err);
