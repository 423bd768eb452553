#include "format/quantity.h"

#include <inttypes.h>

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

/* The total is at least ten steps, so that two decimals show a thousandth of it. */
static const struct step *step_for(const struct view *view)
{
	for (size_t i = 0; i < ARRAY_SIZE(steps); i++) {
		if (!strcmp(steps[i].unit, view->unit) && (double)view->total >= 10 * steps[i].size)
			return &steps[i];
	}
	return NULL;
}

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

char *quantity_short(char text[QUANTITY_BYTES], const struct view *view, int64_t value)
{
	const struct step *step = step_for(view);

	if (!step)
		return quantity_exact(text, value, view->profile->meta.decimals);
	snprintf(text, QUANTITY_BYTES, "%.2f %s", (double)value / step->size, step->symbol);
	return text;
}

bool quantity_has_unit(const struct view *view)
{
	return step_for(view);
}
