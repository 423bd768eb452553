#include "base/text/parse.h"

#include <ctype.h>
#include <strings.h>

#include "base/clock.h"

struct unit {
	const char *names; /* with a space after each */
	uint64_t factor;
};

/* Over 15 for anything else. A table, since a branch on hex digits cannot be predicted. */
static unsigned int digit_value(char c)
{
	static const uint8_t plus_one[256] = {
		/* clang-format off */
		['0'] = 1, 2, 3, 4, 5, 6, 7, 8, 9, 10,
		['A'] = 11, 12, 13, 14, 15, 16,
		['a'] = 11, 12, 13, 14, 15, 16,
		/* clang-format on */
	};

	return plus_one[(unsigned char)c] - 1U;
}

static inline bool scan_digits(const char **text, const char *start, unsigned int base,
			       uint64_t *value)
{
	const char *next = start;
	uint64_t sum = 0;

	for (unsigned int digit; (digit = digit_value(*next)) < base; next++)
		if (__builtin_mul_overflow(sum, base, &sum) ||
		    __builtin_add_overflow(sum, digit, &sum))
			return false;
	if (next == start)
		return false;
	*text = next;
	*value = sum;
	return true;
}

bool scan_dec(const char **text, uint64_t *value)
{
	return scan_digits(text, *text, 10, value);
}

bool scan_hex(const char **text, uint64_t *value)
{
	bool prefixed = (*text)[0] == '0' && ((*text)[1] | 0x20) == 'x';

	return scan_digits(text, *text + (prefixed ? 2 : 0), 16, value);
}

static bool parse_whole(bool (*scan)(const char **, uint64_t *), const char *text, uint64_t *value)
{
	uint64_t number;

	if (!scan(&text, &number) || *text)
		return false;
	*value = number;
	return true;
}

bool parse_dec(const char *text, uint64_t *value)
{
	return parse_whole(scan_dec, text, value);
}

bool parse_hex(const char *text, uint64_t *value)
{
	return parse_whole(scan_hex, text, value);
}

const char *skip_spaces(const char *text)
{
	return text + strspn(text, " \t\r\n");
}

static bool unit_has_name(const struct unit *unit, const char *word, size_t len)
{
	for (const char *name = unit->names; *name; name = strchr(name, ' ') + 1)
		if (!strncasecmp(name, word, len) && name[len] == ' ')
			return true;
	return false;
}

/*
 * Reads a number such as 1.5, the word after it and the spaces around both. Returns the word's
 * unit, or NULL. `units` ends with one that has no names, which stands for a number without a word.
 */
static const struct unit *scan_quantity(const char **text, const struct unit *unit, uint64_t *value)
{
	const char *next = skip_spaces(*text);
	uint64_t whole = 0, fraction = 0, scale = 1;
	bool has_digits = scan_dec(&next, &whole);
	size_t len = 0;

	if (*next == '.')
		for (next++; digit_value(*next) < 10; next++) {
			has_digits = true;
			if (scale < NS_PER_SEC) {
				fraction = fraction * 10 + digit_value(*next);
				scale *= 10;
			}
		}
	next = skip_spaces(next);
	while (isalpha((unsigned char)next[len]))
		len++;
	while (unit->names && !unit_has_name(unit, next, len))
		unit++;
	fraction = unit->factor / scale * fraction + unit->factor % scale * fraction / scale;
	if (!has_digits || (len && !unit->names) ||
	    __builtin_mul_overflow(whole, unit->factor, value) ||
	    __builtin_add_overflow(*value, fraction, value))
		return NULL;
	*text = skip_spaces(next + len);
	return unit;
}

/* Some programs take a lone capital M for months, and others for minutes. */
static bool has_lone_capital_m(const char *text)
{
	for (const char *at = text; (at = strchr(at, 'M')); at++)
		if (!isalpha((unsigned char)at[1]))
			return true;
	return false;
}

bool parse_duration(const char *text, uint64_t *duration_ns)
{
	static const struct unit units[] = {
		{ "us usec ", NS_PER_US },
		{ "ms msec ", NS_PER_MS },
		{ "s sec secs second seconds ", NS_PER_SEC },
		{ "m min mins minute minutes ", 60 * NS_PER_SEC },
		{ "h hr hrs hour hours ", 3600 * NS_PER_SEC },
		{ "d day days ", NS_PER_DAY },
		{ "w week weeks ", 7 * NS_PER_DAY },
		{ NULL, NS_PER_SEC },
	};
	uint64_t sum = 0, part;

	if (has_lone_capital_m(text))
		return false;
	for (bool first = true; first || *text; first = false) {
		const struct unit *unit = scan_quantity(&text, units, &part);

		if (!unit || (!unit->names && (!first || *text)) ||
		    __builtin_add_overflow(sum, part, &sum) || sum > INT64_MAX)
			return false;
	}
	*duration_ns = sum;
	return true;
}

bool parse_size(const char *text, uint64_t *size_bytes)
{
	static const struct unit units[] = {
		{ "B byte bytes ", 1 },	 { "K Ki KB KiB ", KIB },	 { "M Mi MB MiB ", MIB },
		{ "G Gi GB GiB ", GIB }, { "T Ti TB TiB ", 1024 * GIB }, { NULL, 1 },
	};
	uint64_t size;

	if (!scan_quantity(&text, units, &size) || *text)
		return false;
	*size_bytes = size;
	return true;
}

int parse_cpu_list(const char *text, u32_vec *cpus)
{
	bool listed[CPU_NUMBER_MAX + 1] = { false };

	do {
		uint64_t first, last;

		if (!scan_dec(&text, &first))
			return -EINVAL;
		last = first;
		if (*text == '-' && (text++, !scan_dec(&text, &last)))
			return -EINVAL;
		if (last < first || last > CPU_NUMBER_MAX || (*text && *text != ','))
			return -EINVAL;
		memset(listed + first, true, last - first + 1);
	} while (*text++);

	for (uint32_t cpu = 0; cpu <= CPU_NUMBER_MAX; cpu++)
		if (listed[cpu] && vec_push(cpus, cpu)) {
			vec_free(cpus);
			return -ENOMEM;
		}
	return 0;
}
