/* The assertions of unit.h. */
#include <CUnit/CUnit.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "unit.h"

bool unit_check(struct unit_site at, bool held, const char *format, ...)
{
	va_list args;

	CU_assertImplementation(held, at.line, at.text, at.file, "", CU_FALSE);
	if (held)
		return true;
	printf("%s:%u: %s", at.file, at.line, at.text);
	if (format) {
		printf(": ");
		va_start(args, format);
		vprintf(format, args);
		va_end(args);
	}
	printf("\n");
	return false;
}

void unit_abort(void)
{
	CU_FAIL_FATAL("a requirement failed");
	abort();
}

bool unit_check_int(struct unit_site at, __int128 got, __int128 want, const bool holds_by_order[3])
{
	bool held = holds_by_order[1 + (got > want) - (got < want)];

	return unit_check(at, held, "%s%llu (%#llx) against %s%llu (%#llx)", got < 0 ? "-" : "",
			  (unsigned long long)(got < 0 ? -got : got), (unsigned long long)got,
			  want < 0 ? "-" : "", (unsigned long long)(want < 0 ? -want : want),
			  (unsigned long long)want);
}

bool unit_check_near(struct unit_site at, double got, double want, double margin)
{
	return unit_check(at, fabs(got - want) <= margin, "got %g, want %g within %g", got, want,
			  margin);
}

static const char *errno_name(long result)
{
	const char *name = result < 0 && result > -4096 ? strerrorname_np((int)-result) : NULL;

	return name ? name : "no error";
}

bool unit_check_errno(struct unit_site at, long got, long want)
{
	return unit_check(at, got == want, "got %ld (%s), want %ld (%s)", got, errno_name(got),
			  want, errno_name(want));
}

static const char *shown(const char *text)
{
	return text ? text : "(NULL)";
}

bool unit_check_str(struct unit_site at, const char *got, const char *want)
{
	bool held = got && want ? strcmp(got, want) == 0 : got == want;

	return unit_check(at, held, "\n   got \"%s\"\n  want \"%s\"", shown(got), shown(want));
}

bool unit_check_contains(struct unit_site at, const char *got, const char *part)
{
	return unit_check(at, got && strstr(got, part), "\"%s\" lacks \"%s\"", shown(got), part);
}

bool unit_check_mem(struct unit_site at, const void *got, const void *want, size_t size)
{
	const unsigned char *got_bytes = got;
	const unsigned char *want_bytes = want;

	for (size_t i = 0; i < size; i++)
		if (got_bytes[i] != want_bytes[i])
			return unit_check(at, false, "byte %zu is %#x, want %#x", i, got_bytes[i],
					  want_bytes[i]);
	return unit_check(at, true, NULL);
}
