/* The whole terminal, through ncurses, which is loaded when the screen is made. */
#pragma once

#include "base/cleanup.h"
#include "base/error.h"

enum screen_style {
	SCREEN_PLAIN,
	SCREEN_BOLD,
	SCREEN_DIM,
	SCREEN_REVERSE,
	SCREEN_YELLOW,
	SCREEN_GREEN,
	SCREEN_CYAN,
};

/* Any other key is its byte. */
enum screen_key {
	SCREEN_KEY_NONE = -1,
	SCREEN_KEY_ENTER = '\n',
	SCREEN_KEY_ESCAPE = 033,
	SCREEN_KEY_ERASE = 0177,
	SCREEN_KEY_UP = 0x100,
	SCREEN_KEY_DOWN,
	SCREEN_KEY_LEFT,
	SCREEN_KEY_RIGHT,
	SCREEN_KEY_PAGE_UP,
	SCREEN_KEY_PAGE_DOWN,
	SCREEN_KEY_HOME,
	SCREEN_KEY_END,
	SCREEN_KEY_OTHER, /* a resize, for one */
};

struct screen;

/* Takes over standard input and output. It sets the locale, so call it before starting threads. */
int screen_new(struct screen **result, struct error *err);

/* Gives the terminal back as it was. screen_free() does that too. */
void screen_leave(struct screen *screen);
void screen_free(struct screen *screen);

/* Does not wait. */
int screen_read_key(struct screen *screen);

/* Starts a blank picture, which screen_show() puts on the terminal. */
void screen_begin(struct screen *screen, int *rows, int *columns);

/* Fills `width` columns, as far as the screen goes, with text that is padded or cut with ">". */
void screen_put(struct screen *screen, int row, int column, int width, enum screen_style style,
		const char *text);
void screen_show(struct screen *screen);
