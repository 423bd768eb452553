#include "base/text/parse.h"

#include <strings.h>

#include "base/clock.h"

struct unit {
	const char *suffix;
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

/* A number such as 1.5 and its unit, which it returns. The list's last suffix must be empty. */
static const struct unit *scan_quantity(const char **text, const struct unit *unit, uint64_t *value)
{
	const char *next = *text;
	uint64_t whole = 0, fraction = 0, scale = 1;
	bool has_digits = scan_dec(&next, &whole);

	if (*next == '.')
		for (next++; digit_value(*next) < 10; next++) {
			has_digits = true;
			if (scale < NS_PER_SEC) {
				fraction = fraction * 10 + digit_value(*next);
				scale *= 10;
			}
		}
	while (strncasecmp(next, unit->suffix, strlen(unit->suffix)) != 0)
		unit++;
	fraction = unit->factor / scale * fraction + unit->factor % scale * fraction / scale;
	if (!has_digits || __builtin_mul_overflow(whole, unit->factor, value) ||
	    __builtin_add_overflow(*value, fraction, value))
		return NULL;
	*text = next + strlen(unit->suffix);
	return unit;
}

bool parse_duration(const char *text, uint64_t *duration_ns)
{
	static const struct unit units[] = {
		{ "us", NS_PER_US },	      { "ms", NS_PER_MS },
		{ "s", NS_PER_SEC },	      { "m", 60 * NS_PER_SEC },
		{ "h", 3600 * NS_PER_SEC },   { "d", 86400 * NS_PER_SEC },
		{ "w", 604800 * NS_PER_SEC }, { "", NS_PER_SEC },
	};
	uint64_t sum = 0, part;

	for (bool first = true; first || *text; first = false) {
		const struct unit *unit = scan_quantity(&text, units, &part);

		if (!unit || (!unit->suffix[0] && (!first || *text)) ||
		    __builtin_add_overflow(sum, part, &sum) || sum > INT64_MAX)
			return false;
	}
	*duration_ns = sum;
	return true;
}

bool parse_size(const char *text, uint64_t *size_bytes)
{
	static const struct unit units[] = {
		{ "K", KIB }, { "M", MIB }, { "G", GIB }, { "T", 1024 * GIB }, { "", 1 },
	};
	uint64_t size;
	const struct unit *unit = scan_quantity(&text, units, &size);

	if (!unit)
		return false;
	if (*text && strcasecmp(text, "B") != 0 &&
	    (unit->factor == 1 || strcasecmp(text, "iB") != 0))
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
