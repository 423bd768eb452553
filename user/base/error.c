#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static void append_reason(struct error *err, const char *reason)
{
	size_t len = strlen(err->text);

	snprintf(err->text + len, sizeof(err->text) - len, ": %s", reason);
}

void error_format(struct error *err, const char *format, ...)
{
	va_list args;

	if (!err)
		return;
	va_start(args, format);
	vsnprintf(err->text, sizeof(err->text), format, args);
	va_end(args);
}

void error_format_sys(struct error *err, int code, const char *format, ...)
{
	va_list args;

	if (!err)
		return;
	va_start(args, format);
	vsnprintf(err->text, sizeof(err->text), format, args);
	va_end(args);
	append_reason(err, strerror(-code));
}

void error_format_prefix(struct error *err, int code, const char *format, ...)
{
	struct error inner;
	va_list args;

	if (!err)
		return;
	inner = *err;
	va_start(args, format);
	vsnprintf(err->text, sizeof(err->text), format, args);
	va_end(args);
	append_reason(err, error_text(&inner, code));
}

const char *error_text(const struct error *err, int code)
{
	return err && err->text[0] ? err->text : strerror(-code);
}
