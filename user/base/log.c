#include "base/log.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/text/text.h"

static enum log_level log_level;
static log_sink_fn *log_sink;

void log_setup(enum log_level level, log_sink_fn *sink)
{
	log_level = level;
	log_sink = sink;
}

bool log_enabled(enum log_level level)
{
	return log_sink && level <= log_level;
}

void log_line(enum log_level level, const char *format, ...)
{
	int saved_errno = errno;
	char line[2048];
	va_list args;

	if (!log_enabled(level))
		return;
	va_start(args, format);
	vsnprintf(line, sizeof(line), format, args);
	va_end(args);
	text_clean_in_place(line);
	log_sink(level, line);
	errno = saved_errno;
}
