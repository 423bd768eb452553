#include "base/text/times.h"

#include <ctype.h>
#include <inttypes.h>
#include <strings.h>

#include "base/clock.h"
#include "base/text/parse.h"

#define TEXT_BYTES_MAX 128
#define YEAR_MAX 2500			/* nanoseconds since 1970 fit 64 bits until 2554 */
#define EPOCH_MAX UINT64_C(16756761599) /* the end of that year */

#define MOMENT_FORMS "expected a time such as 15m, 04:06, yesterday or 2026-03-01 04:06"

/* The parts of a written moment, before the zone is applied. */
struct calendar_time {
	struct tm fields; /* the date is unset without `has_date` */
	bool has_date, has_zone;
	int days_ago; /* without a date: 0 for today, 1 for yesterday */
	int offset_seconds;
	uint64_t fraction_ns;
};

/* Copies a text without the spaces around it. False if it is too long to be a time. */
static bool trim(const char *text, char trimmed[TEXT_BYTES_MAX])
{
	size_t len;

	text = skip_spaces(text);
	for (len = strlen(text); len && isspace((unsigned char)text[len - 1]);)
		len--;
	snprintf(trimmed, TEXT_BYTES_MAX, "%.*s", (int)MIN(len, TEXT_BYTES_MAX - 1), text);
	return len < TEXT_BYTES_MAX;
}

static bool is_bare_number(const char *text)
{
	return *text && !text[strspn(text, "0123456789.")];
}

/* Explains why parse_duration() refused a trimmed text. `forms` is the advice of last resort. */
static int refuse_duration(const char *text, const char *forms, struct error *err)
{
	for (const char *at = text; *at; at++) {
		uint64_t count;

		if (!scan_dec(&at, &count))
			continue;
		at = skip_spaces(at);
		if (*at == 'M' && !isalpha((unsigned char)at[1]))
			return error_set(err, -EINVAL,
					 "M could be minutes or months: write %" PRIu64
					 "m or %" PRIu64 "d",
					 count, count * 30);
		if (!strncasecmp(at, "mo", 2) || tolower((unsigned char)*at) == 'y')
			return error_set(err, -EINVAL,
					 "months and years vary in length: write %" PRIu64 "d",
					 count * (tolower((unsigned char)*at) == 'y' ? 365 : 30));
		at--;
	}
	return error_set(err, -EINVAL, "%s", forms);
}

int times_parse_duration(const char *text, uint64_t *duration_ns, struct error *err)
{
	if (parse_duration(text, duration_ns))
		return 0;
	return refuse_duration(text, "expected a duration such as 10, 1.5s, 500ms or 2m", err);
}

int times_parse_age(const char *text, uint64_t *age_ns, struct error *err)
{
	char bare[TEXT_BYTES_MAX];

	if (trim(text, bare) && is_bare_number(bare) && strpbrk(bare, "123456789"))
		return error_set(
			err, -EINVAL,
			"it needs a unit: %sd is days, %sh hours, %sm minutes, %ss seconds", bare,
			bare, bare, bare);
	if (parse_duration(text, age_ns))
		return 0;
	return refuse_duration(text, "expected an age such as 12h or 30d", err);
}

/* The scan functions move past what they read, and leave *text alone if they return false. */
static bool scan_word(const char **text, const char *word)
{
	bool found = !strncasecmp(*text, word, strlen(word));

	*text += found ? strlen(word) : 0;
	return found;
}

/* Exactly `digits` digits, whose value is at most `max`. */
static bool scan_field(const char **text, int digits, int max, int *value)
{
	int sum = 0;

	for (int i = 0; i < digits; i++) {
		if (!isdigit((unsigned char)(*text)[i]))
			return false;
		sum = sum * 10 + ((*text)[i] - '0');
	}
	if (sum > max)
		return false;
	*text += digits;
	*value = sum;
	return true;
}

static uint64_t scan_fraction_ns(const char **text)
{
	uint64_t fraction_ns = 0, unit_ns = NS_PER_SEC;

	if (**text != '.' || !isdigit((unsigned char)(*text)[1]))
		return 0;
	for (++*text; isdigit((unsigned char)**text); ++*text)
		fraction_ns += (unit_ns /= 10) * (uint64_t)(**text - '0');
	return fraction_ns;
}

static bool scan_day(const char **text, struct calendar_time *time)
{
	const char *at = *text;
	int year, month, day;
	struct tm normal;

	time->days_ago = scan_word(text, "yesterday");
	if (time->days_ago || scan_word(text, "today"))
		return true;
	if (!scan_field(&at, 4, YEAR_MAX, &year) || !scan_word(&at, "-") ||
	    !scan_field(&at, 2, 12, &month) || !scan_word(&at, "-") ||
	    !scan_field(&at, 2, 31, &day))
		return false;
	/* timegm() carries a day that does not exist over into another month. */
	normal = (struct tm){ .tm_year = year - 1900, .tm_mon = month - 1, .tm_mday = day };
	timegm(&normal);
	if (normal.tm_mon != month - 1)
		return false;
	time->fields = normal;
	time->has_date = true;
	*text = at;
	return true;
}

static bool scan_time_of_day(const char **text, struct calendar_time *time)
{
	const char *at = *text;
	int hour, minute, second = 0;

	if (!(scan_field(&at, 2, 23, &hour) || scan_field(&at, 1, 9, &hour)) ||
	    !scan_word(&at, ":") || !scan_field(&at, 2, 59, &minute))
		return false;
	if (scan_word(&at, ":")) {
		if (!scan_field(&at, 2, 60, &second))
			return false;
		time->fraction_ns = scan_fraction_ns(&at);
	}
	time->fields.tm_hour = hour;
	time->fields.tm_min = minute;
	time->fields.tm_sec = second;
	*text = at;
	return true;
}

/* `plus_is_implied` allows an offset without a sign. */
static bool scan_zone(const char **text, bool plus_is_implied, int *offset_seconds)
{
	const char *at = *text;
	int hours, minutes = 0, sign = *at == '-' ? -1 : 1;

	if (scan_word(text, "Z") || scan_word(text, "UTC") || scan_word(text, "GMT"))
		return true;
	if (!(scan_word(&at, "+") || scan_word(&at, "-") || plus_is_implied) ||
	    !scan_field(&at, 2, 23, &hours))
		return false;
	if ((scan_word(&at, ":") || *at) && !scan_field(&at, 2, 59, &minutes))
		return false;
	*offset_seconds = sign * (hours * 3600 + minutes * 60);
	*text = at;
	return true;
}

static bool parse_calendar_time(const char *text, struct calendar_time *time)
{
	bool has_day = scan_day(&text, time), has_t = has_day && scan_word(&text, "T");

	text = skip_spaces(text);
	if (!scan_time_of_day(&text, time) && (has_t || !has_day))
		return false;
	/* An RFC 3339 time that is pasted into a URL arrives with a space for its plus. */
	has_t &= *text == ' ';
	text = skip_spaces(text);
	time->has_zone = scan_zone(&text, has_t, &time->offset_seconds);
	return !*text;
}

static uint64_t calendar_time_ns(const struct calendar_time *time, uint64_t now_ns)
{
	time_t seconds = (time_t)(now_ns / NS_PER_SEC) + time->offset_seconds;
	struct tm fields = time->fields, today;

	if (!time->has_date) {
		tzset();
		(time->has_zone ? gmtime_r : localtime_r)(&seconds, &today);
		fields.tm_year = today.tm_year;
		fields.tm_mon = today.tm_mon;
		fields.tm_mday = today.tm_mday - time->days_ago;
	}
	fields.tm_isdst = -1;
	seconds = time->has_zone ? timegm(&fields) - time->offset_seconds : mktime(&fields);
	return seconds < 0 ? 0 : (uint64_t)seconds * NS_PER_SEC + time->fraction_ns;
}

static bool is_calendar_time(const char *text)
{
	return parse_calendar_time(text, &(struct calendar_time){ 0 });
}

/* Since 1970, clocks are commonly given in seconds (10 digits), or in 13, 16 or 19 digits. */
static bool is_epoch_like(const char *digits)
{
	size_t len = strcspn(digits, ".");

	return len == 9 || (len >= 10 && len <= 19 && len % 3 == 1);
}

/* Names what a number without a unit may have been meant as. */
static int refuse_bare_moment(const char *text, struct error *err)
{
	size_t len = strlen(text);
	char meant[TEXT_BYTES_MAX] = "";

	if (is_epoch_like(text))
		return error_set(err, -EINVAL, "for a time since 1970, write @%.*s, in seconds",
				 (int)MIN(strcspn(text, "."), 10), text);
	if (len == 4)
		snprintf(meant, sizeof(meant), "%.2s:%.2s", text, text + 2);
	else if (len == 8)
		snprintf(meant, sizeof(meant), "%.4s-%.2s-%.2s", text, text + 4, text + 6);
	else if (len == 12 || len == 14)
		snprintf(meant, sizeof(meant), "%.4s-%.2s-%.2sT%.2s:%.2s%s%.2s", text, text + 4,
			 text + 6, text + 8, text + 10, len == 14 ? ":" : "", text + 12);
	if (is_calendar_time(meant))
		return error_set(err, -EINVAL, "write %s for that %s, or %ss for seconds ago",
				 meant, len == 8 ? "day" : "time", text);
	return error_set(err, -EINVAL,
			 "it needs a unit: %ss is seconds ago, %sm minutes, %sh hours, %sd days",
			 text, text, text, text);
}

static int parse_epoch(const char *digits, uint64_t *time_ns, struct error *err)
{
	const char *at = digits;
	uint64_t seconds, fraction_ns;

	if (!scan_dec(&at, &seconds))
		return error_set(err, -EINVAL, "expected seconds since 1970 after the @");
	fraction_ns = scan_fraction_ns(&at);
	if (seconds > EPOCH_MAX && is_epoch_like(digits))
		return refuse_bare_moment(digits, err);
	if (*at || seconds > EPOCH_MAX)
		return error_set(err, -EINVAL, "expected seconds since 1970 after the @");
	*time_ns = seconds * NS_PER_SEC + fraction_ns;
	return 0;
}

/* "15m", "15m ago" or "-15m". */
static int parse_ago(char *text, uint64_t now_ns, uint64_t *time_ns, struct error *err)
{
	size_t len = strlen(text), suffix = strlen(" ago");
	char length[TEXT_BYTES_MAX];
	uint64_t ago_ns;

	if (len > suffix && !strcasecmp(text + len - suffix, " ago"))
		text[len - suffix] = '\0';
	trim(text + (*text == '-'), length);
	if (is_bare_number(length))
		return refuse_bare_moment(length, err);
	if (!parse_duration(length, &ago_ns))
		return refuse_duration(length, MOMENT_FORMS, err);
	*time_ns = now_ns - MIN(ago_ns, now_ns);
	return 0;
}

int times_parse_moment(const char *text, uint64_t now_ns, uint64_t *time_ns, struct error *err)
{
	struct calendar_time time = { 0 };
	char trimmed[TEXT_BYTES_MAX];
	uint64_t found_ns = now_ns;
	int ret = 0;

	if (!trim(text, trimmed))
		return error_set(err, -EINVAL, MOMENT_FORMS);
	if (*trimmed == '@')
		ret = parse_epoch(trimmed + 1, &found_ns, err);
	else if (parse_calendar_time(trimmed, &time))
		found_ns = calendar_time_ns(&time, now_ns);
	else if (strcasecmp(trimmed, "now") != 0)
		ret = parse_ago(trimmed, now_ns, &found_ns, err);
	if (!ret)
		*time_ns = MAX(found_ns, 1);
	return ret;
}
