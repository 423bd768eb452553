/* The layouts of the versions of PHP that kprof reads. Patch releases keep their version's. */
#pragma once

#include "wire/php_tables.h"

/* NULL for any other version. */
const struct php_layout *php_layout_find(unsigned int major, unsigned int minor);
