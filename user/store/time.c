/* Points in time, as users write them. */
#include <ctype.h>

#include "base/clock.h"
#include "base/text/parse.h"
#include "store/store.h"

#define YEAR_MAX 2500 /* nanoseconds since 1970 fit 64 bits until 2554 */

/* Exactly `digits` digits, then one of the characters in `ends` unless that is empty. */
static bool scan_field(const char **text, int digits, const char *ends, int *value)
{
	for (*value = 0; digits--; ++*text) {
		if (!isdigit((unsigned char)**text))
			return false;
		*value = *value * 10 + (**text - '0');
	}
	return !*ends || (**text && strchr(ends, *(*text)++));
}

static bool scan_fraction(const char **text, uint64_t *fraction_ns)
{
	*fraction_ns = 0;
	if (**text != '.')
		return true;
	if (!isdigit((unsigned char)*++*text))
		return false;
	for (uint64_t unit = NS_PER_SEC / 10; isdigit((unsigned char)**text); ++*text, unit /= 10)
		*fraction_ns += unit * (uint64_t)(**text - '0');
	return true;
}

static bool parse_zone(const char *text, int *offset_seconds)
{
	char sign = *text++;
	int hours, minutes;

	*offset_seconds = 0;
	if (sign == 'Z' || sign == 'z')
		return !*text;
	if ((sign != '+' && sign != '-') || !scan_field(&text, 2, ":", &hours) ||
	    !scan_field(&text, 2, "", &minutes) || *text || hours > 23 || minutes > 59)
		return false;
	*offset_seconds = (sign == '-' ? -60 : 60) * (hours * 60 + minutes);
	return true;
}

static bool parse_rfc3339(const char *text, uint64_t *time_ns)
{
	int year, month, day, second, offset_seconds;
	struct tm fields = { 0 };
	uint64_t fraction_ns;
	time_t seconds;

	if (!scan_field(&text, 4, "-", &year) || !scan_field(&text, 2, "-", &month) ||
	    !scan_field(&text, 2, "Tt ", &day) || !scan_field(&text, 2, ":", &fields.tm_hour) ||
	    !scan_field(&text, 2, ":", &fields.tm_min) || !scan_field(&text, 2, "", &second) ||
	    !scan_fraction(&text, &fraction_ns) || !parse_zone(text, &offset_seconds))
		return false;
	if (year > YEAR_MAX || fields.tm_hour > 23 || fields.tm_min > 59 || second > 60)
		return false;
	fields.tm_year = year - 1900;
	fields.tm_mon = month - 1;
	fields.tm_mday = day;
	seconds = timegm(&fields) + second - offset_seconds;
	/* timegm() carries a day that does not exist over into the next month. */
	if (fields.tm_mon != month - 1 || fields.tm_mday != day)
		return false;
	*time_ns = seconds < 0 ? 0 : (uint64_t)seconds * NS_PER_SEC + fraction_ns;
	return true;
}

bool store_parse_time(const char *text, uint64_t now_ns, uint64_t *time_ns)
{
	uint64_t ago_ns = 0;

	if (!strcmp(text, "now") || parse_duration(text, &ago_ns))
		*time_ns = now_ns - MIN(ago_ns, now_ns);
	else if (!parse_rfc3339(text, time_ns))
		return false;
	/* To a query, 0 would mean no limit. */
	*time_ns = MAX(*time_ns, 1);
	return true;
}
