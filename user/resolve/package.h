/*
 * Where a stripped file's debug file can be had: which distribution the file came with, and which
 * of its packages has the debug file. Advice names them.
 *
 * The answer comes from the root in which the process saw the file, since a container's
 * distribution is seldom the host's. That root may be hostile, so reads stay inside it and are
 * bounded, and a name is taken only if it is made of a name's characters.
 */
#pragma once

#include "object/object.h"

struct package_origin {
	char distribution[32];	 /* the ID in os-release; "" unless the file seems to be its own */
	char debug_package[128]; /* "" if not known. Only dpkg's database is read. */
};

/* It may read the file lists of every package, so keep the answer. */
struct package_origin package_find(struct object *object);
