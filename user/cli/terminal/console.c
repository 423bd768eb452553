#include "cli/terminal/console.h"

#include <stdatomic.h>
#include <sys/ioctl.h>
#include <termios.h>

#include "base/error.h"
#include "base/text/text.h"
#include "cli/terminal/wrap.h"

#define ERASE_LINE "\r\033[K"
#define SAVE_CURSOR "\0337"
#define RESTORE_CURSOR "\0338"

/* There is one standard error, and a log sink has no argument to keep these in. */
static atomic_bool status_is_shown;
static atomic_uint footer_row;

struct console console_of(int fd)
{
	const char *term = getenv("TERM"), *no_colour = getenv("NO_COLOR");
	struct console console = { .is_terminal = isatty(fd) };
	struct winsize size = { 0 };

	if (!console.is_terminal)
		return console;
	ioctl(fd, TIOCGWINSZ, &size);
	console.columns = size.ws_col ? size.ws_col : 80;
	console.rows = size.ws_row ? size.ws_row : 24;
	console.can_redraw = term && *term && strcmp(term, "dumb") != 0;
	console.colour = console.can_redraw && !(no_colour && *no_colour);
	return console;
}

static void print_line(const char *style, const char *label, const char *line)
{
	struct console console = console_of(STDERR_FILENO);
	const struct wrap wrap = { console.columns, (unsigned int)strlen(label), .indent = 2 };
	struct buf wrapped auto_buf = { 0 };

	if (console.is_terminal)
		wrap_add(&wrapped, &wrap, line);
	if (wrapped.len && !buf_status(&wrapped))
		line = buf_str(&wrapped);
	console.colour &= *label != '\0';
	fprintf(stderr, "%s%s%s%s%s\n", atomic_exchange(&status_is_shown, false) ? ERASE_LINE : "",
		console_style(&console, style), label, console_style(&console, STYLE_PLAIN), line);
}

void console_log(enum log_level level, const char *line)
{
	print_line(STYLE_YELLOW, level == LOG_LEVEL_WARN ? "warning: " : "", line);
}

void console_error(const char *text)
{
	struct error line;

	error_format(&line, "%s", text);
	text_clean_in_place(line.text);
	print_line(STYLE_RED, "kprof: ", line.text);
}

static bool may_draw(const struct console *console)
{
	pid_t foreground = tcgetpgrp(STDERR_FILENO);

	return console->can_redraw && log_enabled(LOG_LEVEL_INFO) &&
	       (foreground <= 0 || foreground == getpgrp());
}

void console_status(const char *text)
{
	struct console console = console_of(STDERR_FILENO);

	if (text && may_draw(&console)) {
		atomic_store(&status_is_shown, true);
		fprintf(stderr, "\r%.*s\033[K", (int)console.columns - 1, text);
	} else if (atomic_exchange(&status_is_shown, false)) {
		fputs(ERASE_LINE, stderr);
	}
}

/* A program that reads single keys, such as an editor, may be using the whole screen. */
static bool reads_lines(void)
{
	struct termios mode;

	return !tcgetattr(STDERR_FILENO, &mode) && (mode.c_lflag & ICANON);
}

void console_footer(const char *text)
{
	struct console console = console_of(STDERR_FILENO);
	unsigned int row =
		text && may_draw(&console) && console.rows > 2 && reads_lines() ? console.rows : 0;
	unsigned int old_row = atomic_exchange(&footer_row, row);

	if (old_row && old_row != row)
		fprintf(stderr, SAVE_CURSOR "\033[r\033[%u;1H\033[K" RESTORE_CURSOR, old_row);
	/* Down a row and up again frees the last row, if the cursor is on it. */
	if (row && old_row != row)
		fprintf(stderr, "\033D\033M" SAVE_CURSOR "\033[1;%ur" RESTORE_CURSOR, row - 1);
	if (row)
		fprintf(stderr, SAVE_CURSOR "\033[%u;1H" STYLE_PLAIN "%.*s\033[K" RESTORE_CURSOR,
			row, (int)console.columns - 1, text);
}
