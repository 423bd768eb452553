/*
 * Remarks on the way: progress, warnings and detail. Library code never prints, so they go to the
 * sink that the program set, and nowhere if it set none. Any thread may log.
 */
#pragma once

#include "base/macros.h"

enum log_level {
	LOG_LEVEL_WARN,	 /* shown always */
	LOG_LEVEL_INFO,	 /* shown unless -q */
	LOG_LEVEL_DEBUG, /* shown with -v */
};

/* `line` has no newline, and is valid UTF-8 without control characters. */
typedef void log_sink_fn(enum log_level level, const char *line);

/* Call it before starting threads. Lines with more detail than `level` are dropped. */
void log_setup(enum log_level level, log_sink_fn *sink);
bool log_enabled(enum log_level level);
void log_line(enum log_level level, const char *format, ...) PRINTF_LIKE(2);

#define log_warn(...) log_line(LOG_LEVEL_WARN, __VA_ARGS__)
#define log_info(...) log_line(LOG_LEVEL_INFO, __VA_ARGS__)
#define log_debug(...) log_line(LOG_LEVEL_DEBUG, __VA_ARGS__)
