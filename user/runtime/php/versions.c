#include "runtime/php/versions.h"

#include <stddef.h>

#include "base/macros.h"

/* tests/workloads/php/offsets.c compares a row with its version's headers. */
static const struct version {
	unsigned int major, minor;
	struct php_layout layout;
} versions[] = {
	/* clang-format off */
	/*      frame handler count ops  file  generator */
	{ 7, 4, { 488,  48,    60,  64,  136,  64, 160, 200 } },
	{ 8, 0, { 488,  56,    68,  72,  144,  56, 152, 192 } },
	{ 8, 1, { 488,  56,    68,  72,  144,  56, 152, 184 } },
	{ 8, 2, { 488,  72,    80,  88,  152,  56, 152, 184 } },
	{ 8, 3, { 488,  72,    76,  80,  144,  56, 152, 184 } },
	{ 8, 4, { 488,  88,    96,  104, 168,  56, 152, 184 } },
	{ 8, 5, { 512,  88,    96,  104, 168,  56, 152, 184 } },
	/* clang-format on */
};

const struct php_layout *php_layout_find(unsigned int major, unsigned int minor)
{
	for (size_t i = 0; i < ARRAY_SIZE(versions); i++) {
		if (versions[i].major == major && versions[i].minor == minor)
			return &versions[i].layout;
	}
	return NULL;
}
