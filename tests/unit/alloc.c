/* Allocation failure on demand. The linker's --wrap sends the calls here. */
#include <errno.h>
#include <stdarg.h>
#include <stdatomic.h>

#include "runner.h"
#include "unit.h"

static atomic_long until_failure;
static atomic_bool failed;
static _Thread_local bool paused;

void unit_fail_alloc(unsigned long nth)
{
	until_failure = (long)nth;
	if (nth)
		failed = false;
}

bool unit_alloc_failed(void)
{
	return failed;
}

void unit_alloc_pause(bool pause)
{
	paused = pause;
}

bool unit_next_failure(unsigned long nth)
{
	bool again = nth == 1 || failed;

	unit_fail_alloc(again ? nth : 0);
	CHECK_MSG(again || nth > 2, "the body of FOR_EACH_ALLOC_FAILURE allocates nothing");
	return again;
}

static bool fails_now(void)
{
	if (paused || until_failure <= 0 || atomic_fetch_sub(&until_failure, 1) != 1)
		return false;
	failed = true;
	errno = ENOMEM;
	return true;
}

#define WRAP(type, name, failure, parameters, arguments)                                           \
	type __real_##name parameters;                                                             \
	type __wrap_##name parameters;                                                             \
	type __wrap_##name parameters                                                              \
	{                                                                                          \
		return fails_now() ? (failure) : __real_##name arguments;                          \
	}

WRAP(void *, malloc, NULL, (size_t size), (size))
WRAP(void *, calloc, NULL, (size_t count, size_t size), (count, size))
WRAP(void *, realloc, NULL, (void *old, size_t size), (old, size))
WRAP(void *, reallocarray, NULL, (void *old, size_t count, size_t size), (old, count, size))
WRAP(void *, aligned_alloc, NULL, (size_t align, size_t size), (align, size))
WRAP(int, posix_memalign, ENOMEM, (void **out, size_t align, size_t size), (out, align, size))
WRAP(char *, strdup, NULL, (const char *text), (text))
WRAP(char *, strndup, NULL, (const char *text, size_t size), (text, size))
WRAP(int, vasprintf, -1, (char **out, const char *format, va_list args), (out, format, args))

int __wrap_asprintf(char **out, const char *format, ...);

int __wrap_asprintf(char **out, const char *format, ...)
{
	va_list args;
	int length;

	va_start(args, format);
	length = __wrap_vasprintf(out, format, args);
	va_end(args);
	return length;
}
