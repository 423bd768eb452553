/* Standard error, and what a terminal can show. */
#pragma once

#include "base/log.h"

#define STYLE_BOLD "\033[1m"
#define STYLE_RED "\033[1;31m"
#define STYLE_GREEN "\033[32m"
#define STYLE_YELLOW "\033[1;33m"
#define STYLE_PLAIN "\033[0m"

struct console {
	bool is_terminal;
	bool can_redraw;	    /* a terminal, and not a dumb one */
	bool colour;		    /* that, and NO_COLOR is not set */
	unsigned int columns, rows; /* 0 unless it is a terminal */
};

struct console console_of(int fd);

/* `style` if the console has colour, or "". */
static inline const char *console_style(const struct console *console, const char *style)
{
	return console->colour ? style : "";
}

/* What -q and -v ask for. */
static inline enum log_level console_level(bool quiet, bool verbose)
{
	if (verbose)
		return LOG_LEVEL_DEBUG;
	return quiet ? LOG_LEVEL_WARN : LOG_LEVEL_INFO;
}

/* The sink for base/log.h. */
void console_log(enum log_level level, const char *line);

/* The one line of a failed command. */
void console_error(const char *text);

/*
 * Redraws the live line in place, or removes it if `text` is NULL. Log lines push it aside. It is
 * shown only on a terminal, while kprof is in the foreground, and not under -q.
 */
void console_status(const char *text);

/*
 * The same for a terminal that a started command writes to: the line stands on the last row, and
 * the rows above it scroll.
 */
void console_footer(const char *text);
