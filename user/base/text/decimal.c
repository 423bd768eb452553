#include "base/text/decimal.h"

#include <ctype.h>

#define MAX_TEXT_BYTES 400
#define MAX_EXPONENT_DIGITS 3
#define SIX_DIGITS 100000

static bool parse_exponent(const char *text, const char *end, int *exponent)
{
	int sign = text < end && *text == '-' ? -1 : 1, value = 0;

	text += text < end && (*text == '-' || *text == '+');
	if (text == end || end - text > MAX_EXPONENT_DIGITS)
		return false;
	for (; text < end; text++) {
		if (!isdigit((unsigned char)*text))
			return false;
		value = value * 10 + (*text - '0');
	}
	*exponent += sign * value;
	return true;
}

bool decimal_parse(const char *text, size_t len, struct decimal *number)
{
	const char *end = text + len;
	struct decimal read = { 0 };
	bool in_fraction = false, has_digits = false;

	if (len > MAX_TEXT_BYTES)
		return false;
	for (; text < end && *text != 'e' && *text != 'E'; text++) {
		if (*text == '.' && !in_fraction) {
			in_fraction = true;
			continue;
		}
		if (!isdigit((unsigned char)*text))
			return false;
		has_digits = true;
		if (read.digits < UINT64_C(1000000000000000000))
			read.digits = read.digits * 10 + (uint64_t)(*text - '0');
		else
			read.exponent++;
		read.exponent -= in_fraction;
	}
	if (!has_digits || (text < end && !parse_exponent(text + 1, end, &read.exponent)))
		return false;
	for (; read.exponent < 0 && read.digits % 10 == 0; read.exponent++)
		read.digits /= 10;
	*number = read;
	return true;
}

unsigned int decimal_places(struct decimal number)
{
	unsigned int places = 0;
	int64_t value = 0;

	while (places < DECIMAL_MAX_PLACES && (int)places < -number.exponent &&
	       value < SIX_DIGITS) {
		if (!decimal_to_fixed(number, places + 3, &value))
			break;
		places += 3;
	}
	return places;
}

bool decimal_to_fixed(struct decimal number, unsigned int places, int64_t *value)
{
	uint64_t digits = number.digits;
	int shift = number.exponent + (int)places;

	for (; shift < 0; shift++)
		digits = digits / 10 + (shift == -1 && digits % 10 >= 5);
	for (; shift > 0; shift--) {
		if (__builtin_mul_overflow(digits, 10, &digits))
			return false;
	}
	*value = (int64_t)digits;
	return digits <= INT64_MAX;
}

int64_t decimal_scale(unsigned int places)
{
	int64_t scale = 1;

	while (places--)
		scale *= 10;
	return scale;
}
