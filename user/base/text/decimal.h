/* Counts in text, read exactly: "412", "31.23", "1.5e+06". */
#pragma once

#include "base/macros.h"

#define DECIMAL_MAX_PLACES 9

/* `digits` times ten to the power of `exponent`. */
struct decimal {
	uint64_t digits;
	int exponent;
};

/* Takes all `len` bytes. Digits past the nineteenth count as zeros. */
bool decimal_parse(const char *text, size_t len, struct decimal *number);

/* The fewest places, of 0, 3, 6 and 9, that keep all its digits, or at least six of them. */
unsigned int decimal_places(struct decimal number);

/* It times ten to the power of `places`, rounded. False if that is too large. */
bool decimal_to_fixed(struct decimal number, unsigned int places, int64_t *value);

/* Ten to the power of `places`. */
int64_t decimal_scale(unsigned int places);
