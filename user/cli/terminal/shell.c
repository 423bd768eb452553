#include "cli/terminal/shell.h"

#include <ctype.h>
#include <string.h>

static void add_quoted(struct buf *line, const char *word)
{
	const char *c = word;

	while (isalnum((unsigned char)*c) || (*c && strchr("%+,-./:=@_", *c)))
		c++;
	if (*word && !*c) {
		buf_puts(line, word);
		return;
	}
	buf_putc(line, '\'');
	for (c = word; *c; c++)
		buf_printf(line, *c == '\'' ? "'\\'%c" : "%c", *c);
	buf_putc(line, '\'');
}

void shell_add_words(struct buf *line, const char *const *words)
{
	for (size_t i = 0; words[i]; i++) {
		if (i)
			buf_putc(line, ' ');
		add_quoted(line, words[i]);
	}
}

size_t shell_word_length(const char *line)
{
	bool is_quoted = false;
	size_t len = 0;

	for (; line[len] && (is_quoted || line[len] != ' '); len++) {
		if (line[len] == '\'')
			is_quoted = !is_quoted;
		else if (line[len] == '\\' && !is_quoted && line[len + 1])
			len++;
	}
	return len;
}
