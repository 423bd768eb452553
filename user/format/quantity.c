#include "format/quantity.h"

#include <inttypes.h>

#include "base/text/decimal.h"

struct step {
	const char *unit, *symbol;
	double size; /* in the unit */
};

/* Largest first. */
static const struct step steps[] = {
	{ "nanoseconds", "s", 1e9 },	 { "nanoseconds", "ms", 1e6 },
	{ "nanoseconds", "us", 1e3 },	 { "microseconds", "s", 1e6 },
	{ "microseconds", "ms", 1e3 },	 { "milliseconds", "s", 1e3 },
	{ "bytes", "MiB", 1024 * 1024 }, { "bytes", "KiB", 1024 },
};

char *quantity_exact(char text[QUANTITY_BYTES], int64_t value, unsigned int decimals)
{
	int64_t scale = decimal_scale(decimals), fraction = value % scale;
	int len = snprintf(text, QUANTITY_BYTES, "%" PRId64, value / scale);

	if (fraction)
		text[len++] = '.';
	for (; fraction; fraction %= scale) {
		scale /= 10;
		text[len++] = (char)('0' + fraction / scale);
	}
	text[len] = '\0';
	return text;
}

/* The total is at least one step, so that two decimals show a hundredth of it. */
char *quantity_scaled(char text[QUANTITY_BYTES], const char *unit, int64_t total, int64_t value)
{
	for (const struct step *step = steps; step < steps + ARRAY_SIZE(steps); step++) {
		if (!strcmp(step->unit, unit) && (double)total >= step->size) {
			snprintf(text, QUANTITY_BYTES, "%.2f %s", (double)value / step->size,
				 step->symbol);
			return text;
		}
	}
	return NULL;
}

char *quantity_short(char text[QUANTITY_BYTES], const struct view *view, int64_t value)
{
	return quantity_scaled(text, view->unit, view->total, value)
		       ?: quantity_exact(text, value, view->profile->meta.decimals);
}

bool quantity_has_unit(const struct view *view)
{
	char text[QUANTITY_BYTES];

	return quantity_scaled(text, view->unit, view->total, 0);
}
