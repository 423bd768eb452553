#include "cli/terminal/screen.h"

#define NCURSES_NOMACROS
#include <curses.h>
#include <locale.h>
#include <wchar.h>

#include "base/dynlib.h"
#include "base/text/text.h"
#include "cli/terminal/console.h"

/* clang-format off */
#define CURSES_CALLS(X)                                                                            \
	X(newterm) X(delscreen) X(endwin) X(isendwin) X(newwin) X(cbreak) X(noecho) X(curs_set)    \
	X(keypad) X(nodelay) X(set_escdelay) X(start_color) X(use_default_colors) X(init_pair)     \
	X(wgetch) X(werase) X(getmaxx) X(getmaxy) X(wmove) X(wattrset) X(waddnstr) X(wrefresh)
/* clang-format on */

DYNLIB_DEFINE_LINKABLE(curses_api, CURSES_CALLS, "libncursesw6", "libncursesw.so.6");

#define ESCAPE_DELAY_MS 50
#define PAIR(style) NCURSES_BITS(style, 0)

struct screen {
	struct curses_api curses;
	SCREEN *terminal;
	WINDOW *window;
	bool colour;
};

static void set_up(struct screen *screen)
{
	const struct curses_api *curses = &screen->curses;

	curses->cbreak();
	curses->noecho();
	curses->curs_set(0);
	curses->set_escdelay(ESCAPE_DELAY_MS);
	curses->keypad(screen->window, true);
	curses->nodelay(screen->window, true);
	screen->colour = console_of(STDOUT_FILENO).colour && curses->start_color() == OK &&
			 curses->use_default_colors() == OK;
	if (screen->colour) {
		curses->init_pair(SCREEN_YELLOW, COLOR_YELLOW, -1);
		curses->init_pair(SCREEN_GREEN, COLOR_GREEN, -1);
		curses->init_pair(SCREEN_CYAN, COLOR_CYAN, -1);
	}
}

int screen_new(struct screen **result, struct error *err)
{
	auto_free struct screen *screen = calloc(1, sizeof(*screen));
	int ret = screen ? curses_api_load(&screen->curses, err) : -ENOMEM;

	if (ret)
		return ret;
	setlocale(LC_CTYPE, "");
	screen->terminal = screen->curses.newterm(NULL, stdout, stdin);
	/* Servers often lack the entry of a recent terminal, and those all act as an xterm. */
	if (!screen->terminal)
		screen->terminal = screen->curses.newterm("xterm", stdout, stdin);
	if (!screen->terminal)
		return error_set(err, -ENOTTY,
				 "this terminal has no terminfo entry: install the package "
				 "ncurses-base, or add | cat for plain tables");
	screen->window = screen->curses.newwin(0, 0, 0, 0);
	if (!screen->window) {
		screen_free(take_ptr(screen));
		return -ENOMEM;
	}
	set_up(screen);
	*result = take_ptr(screen);
	return 0;
}

void screen_leave(struct screen *screen)
{
	if (!screen->curses.isendwin())
		screen->curses.endwin();
}

void screen_free(struct screen *screen)
{
	if (!screen)
		return;
	screen_leave(screen);
	screen->curses.delscreen(screen->terminal);
	free(screen);
}

int screen_read_key(struct screen *screen)
{
	static const int keys[][2] = {
		{ ERR, SCREEN_KEY_NONE },
		{ KEY_UP, SCREEN_KEY_UP },
		{ KEY_DOWN, SCREEN_KEY_DOWN },
		{ KEY_LEFT, SCREEN_KEY_LEFT },
		{ KEY_RIGHT, SCREEN_KEY_RIGHT },
		{ KEY_PPAGE, SCREEN_KEY_PAGE_UP },
		{ KEY_NPAGE, SCREEN_KEY_PAGE_DOWN },
		{ KEY_HOME, SCREEN_KEY_HOME },
		{ KEY_END, SCREEN_KEY_END },
		{ KEY_ENTER, SCREEN_KEY_ENTER },
		{ KEY_BACKSPACE, SCREEN_KEY_ERASE },
		{ '\b', SCREEN_KEY_ERASE },
	};
	int key = screen->curses.wgetch(screen->window);

	for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
		if (keys[i][0] == key)
			return keys[i][1];
	return key > UINT8_MAX ? SCREEN_KEY_OTHER : key;
}

void screen_begin(struct screen *screen, int *rows, int *columns)
{
	screen->curses.werase(screen->window);
	*rows = screen->curses.getmaxy(screen->window);
	*columns = screen->curses.getmaxx(screen->window);
}

static int attributes_of(const struct screen *screen, enum screen_style style)
{
	static const attr_t plain[] = { A_NORMAL, A_BOLD, A_DIM, A_REVERSE };

	if (style < ARRAY_SIZE(plain))
		return (int)plain[style];
	return screen->colour ? (int)PAIR(style) : (int)A_NORMAL;
}

void screen_put(struct screen *screen, int row, int column, int width, enum screen_style style,
		const char *text)
{
	const struct curses_api *curses = &screen->curses;
	const char *end = text + strlen(text);

	width = MIN(width, curses->getmaxx(screen->window) - column);
	if (curses->wmove(screen->window, row, column) != OK)
		return;
	curses->wattrset(screen->window, attributes_of(screen, style));
	while (width > 0) {
		uint32_t code = ' ';
		size_t len = text < end ? utf8_decode(text, (size_t)(end - text), &code) : 0;
		int columns = len ? wcwidth((wchar_t)code) : -1;

		if (width == 1 && text + len < end) {
			curses->waddnstr(screen->window, ">", 1);
			columns = 1;
		} else if (columns < 0 || columns > width) {
			curses->waddnstr(screen->window, text < end ? "?" : " ", 1);
			columns = 1;
		} else {
			curses->waddnstr(screen->window, text, (int)len);
		}
		text += len ? len : text < end;
		width -= columns;
	}
}

void screen_show(struct screen *screen)
{
	screen->curses.wrefresh(screen->window);
}
