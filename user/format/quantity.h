/* A view's values as text. Each function returns `text`. */
#pragma once

#include "profile/view/view.h"

#define QUANTITY_BYTES 32

/* "412", or "31.23" for 31230 with three decimals. */
char *quantity_exact(char text[QUANTITY_BYTES], int64_t value, unsigned int decimals);

/* "29.74 s" or "1.50 MiB", in the multiple of `unit` that suits `total`; NULL if there is none. */
char *quantity_scaled(char text[QUANTITY_BYTES], const char *unit, int64_t total, int64_t value);

/* Scaled if it can be, else exact. */
char *quantity_short(char text[QUANTITY_BYTES], const struct view *view, int64_t value);

/* Whether quantity_short() adds a unit. */
bool quantity_has_unit(const struct view *view);
