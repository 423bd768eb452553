#include "format/import/perf_heading.h"

#include <ctype.h>

#include "base/text/decimal.h"
#include "base/text/parse.h"
#include "base/text/text.h"

#define DIGITS "0123456789"
#define HEX_DIGITS DIGITS "abcdef"
#define TIME_PLACES_MIN 3
#define PERIOD_COLUMNS 10
#define MISC_FLAGS "KUHGgMESp"

/* The offset of the first word such as "1224.147545:", or -1. */
static ssize_t find_time(const char *line, uint64_t *time_ns)
{
	for (const char *word = skip_spaces(line); *word;
	     word = skip_spaces(word + strcspn(word, " \t"))) {
		const size_t whole = strspn(word, DIGITS);
		const size_t places = word[whole] == '.' ? strspn(word + whole + 1, DIGITS) : 0;
		const size_t len = whole + 1 + places;
		struct decimal seconds;
		int64_t ns;

		if (whole && places >= TIME_PLACES_MIN && word[len] == ':' &&
		    (!word[len + 1] || isblank((unsigned char)word[len + 1])) &&
		    decimal_parse(word, len, &seconds) && decimal_to_fixed(seconds, 9, &ns)) {
			*time_ns = (uint64_t)ns;
			return word - line;
		}
	}
	return -1;
}

bool perf_heading_has_time(const char *line)
{
	uint64_t time_ns;

	return find_time(line, &time_ns) >= 0;
}

char *perf_heading_find_address(char *text)
{
	char *found = NULL;

	while (*text) {
		char *word = text + strspn(text, " ");
		const size_t len = strcspn(word, " ");

		if (word > text && len <= PERF_ADDRESS_COLUMNS && strspn(word, HEX_DIGITS) == len &&
		    word + len - text > PERF_ADDRESS_COLUMNS && word[len])
			found = text;
		text = word + len;
	}
	return found;
}

/* The last word of the text, which loses the blanks at its end. */
static char *last_word(char *text)
{
	char *word = text + strlen(text);

	while (word > text && isblank((unsigned char)word[-1]))
		*--word = '\0';
	while (word > text && !isblank((unsigned char)word[-1]))
		word--;
	return word;
}

/* Ends the text before its last word. A text that was only that word becomes NULL. */
static char *cut_word(char *text, char *word)
{
	if (word == text)
		return NULL;
	word[-1] = '\0';
	return text;
}

static bool consists_of(const char *word, const char *letters)
{
	return *word && !word[strspn(word, letters)];
}

static bool is_cpu(const char *word)
{
	return *word == '[' && !strcmp(word + 1 + strspn(word + 1, DIGITS "-"), "]");
}

/* Whether the word before the text's last one is an ID or a CPU. */
static bool follows_id(const char *text, const char *word)
{
	const char *end = word, *start;

	while (end > text && isblank((unsigned char)end[-1]))
		end--;
	for (start = end; start > text && strchr(DIGITS "/-[]", start[-1]);)
		start--;
	return start < end && start > text && isblank((unsigned char)start[-1]);
}

static void parse_task(char *text, struct perf_heading *heading)
{
	char *word = last_word(text), *slash;

	if (consists_of(word, MISC_FLAGS) && follows_id(text, word))
		word = last_word(cut_word(text, word));
	if (is_cpu(word)) {
		heading->cpu = (uint16_t)strtoul(word + 1, NULL, 10);
		if (!cut_word(text, word))
			return;
		word = last_word(text);
	}
	if (consists_of(word, DIGITS "/-")) {
		slash = strchr(word, '/');
		heading->tid = slash ? slash + 1 : word;
		if (slash) {
			*slash = '\0';
			heading->pid = word;
		}
		if (!cut_word(text, word))
			return;
		last_word(text);
	}
	heading->comm = text;
}

static void parse_event(char *text, struct perf_heading *heading)
{
	const char *next = text;
	size_t len;

	if (scan_dec(&next, &heading->period) && (!*next || isblank((unsigned char)*next))) {
		/* In "401136 main", it is an address. */
		next = skip_spaces(next);
		len = strcspn(next, " \t");
		heading->has_period =
			!len || next[len - 1] == ':' || strspn(next, HEX_DIGITS) == len;
		if (heading->has_period)
			text += next - text;
	}
	len = strcspn(text, " \t");
	if (len && text[len - 1] == ':') {
		text[len - 1] = '\0';
		heading->event = text;
		text += len;
	}
	heading->rest = text;
}

/* "app 2  4711" ends in an ID, which perf pads to fewer columns than a period. */
static bool is_period(const char *text, const char *word)
{
	const char *start = word;

	while (start > text && start[-1] == ' ')
		start--;
	return follows_id(text, word) && strlen(start) > PERIOD_COLUMNS;
}

static void parse_untimed(char *text, struct perf_heading *heading)
{
	char *word = last_word(text);

	if (ends_with(word, ":")) {
		word[strlen(word) - 1] = '\0';
		heading->event = word;
		if (!cut_word(text, word))
			return;
		word = last_word(text);
	}
	heading->has_period = is_period(text, word) && parse_dec(word, &heading->period);
	parse_task(heading->has_period ? cut_word(text, word) : text, heading);
}

struct perf_heading perf_heading_parse(char *line)
{
	struct perf_heading heading = { "", "", "", "", .rest = line + strlen(line) };
	char *text = line + strspn(line, " \t"), *after;
	const ssize_t time_at = find_time(text, &heading.time_ns);

	heading.has_time = time_at >= 0;
	if (!heading.has_time) {
		after = *line == ' ' ? perf_heading_find_address(line) : NULL;
		if (after) {
			*after = '\0';
			heading.rest = after + 1;
		}
		parse_untimed(after == line ? line : text, &heading);
		return heading;
	}
	after = strchr(text + time_at, ':') + 1;
	text[time_at] = '\0';
	parse_event(after + strspn(after, " \t"), &heading);
	parse_task(text, &heading);
	return heading;
}
