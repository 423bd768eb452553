#include "runtime/v8/classes.h"

#include <ctype.h>

#define NESTING_MAX 1024
#define TEMPLATE_PART '`' /* stands for the bracket that ends ${...} */

struct word {
	uint32_t start, length;
};

struct bracket {
	char closer;
	struct word class_name;	  /* if it is the body of a class */
	struct word pending_name; /* of a class within it, whose body is the next brace */
};

struct lexer {
	const unsigned char *text;
	size_t size, pos;
	class_spans *spans;
	bool failed;

	bool follows_value; /* so a slash divides */
	bool follows_dot;
	struct word last_word; /* if that was the last token */
	bool is_property;      /* that word is, and so is no keyword */
	struct word assigned;  /* if the last tokens were this word and an equals sign */
	size_t depth;
	struct bracket brackets[NESTING_MAX]; /* the first stands for the whole file */
};

static int peek(const struct lexer *lexer, size_t ahead)
{
	return lexer->pos + ahead < lexer->size ? lexer->text[lexer->pos + ahead] : 0;
}

static bool is_word_char(int c)
{
	return c > 127 || isalnum(c) || c == '_' || c == '$' || c == '#';
}

static bool word_is(const struct lexer *lexer, struct word word, const char *text)
{
	return word.length == strlen(text) && !memcmp(lexer->text + word.start, text, word.length);
}

static struct word read_word(struct lexer *lexer)
{
	const size_t start = lexer->pos;

	while (is_word_char(peek(lexer, 0)))
		lexer->pos++;
	return (struct word){ (uint32_t)start, (uint32_t)(lexer->pos - start) };
}

static void skip_past(struct lexer *lexer, const char *end)
{
	const unsigned char *found =
		memmem(lexer->text + lexer->pos, lexer->size - lexer->pos, end, strlen(end));

	lexer->pos = found ? (size_t)(found - lexer->text) + strlen(end) : lexer->size;
}

static void skip_blanks(struct lexer *lexer)
{
	for (int c; (c = peek(lexer, 0));) {
		const int next = peek(lexer, 1);

		if (c <= ' ') {
			lexer->pos++;
		} else if ((c == '/' && (next == '/' || next == '*')) ||
			   (c == '#' && next == '!')) {
			lexer->pos += 2;
			skip_past(lexer, next == '*' ? "*/" : "\n");
		} else {
			return;
		}
	}
}

static void note_span(struct lexer *lexer)
{
	const struct word name = lexer->brackets[lexer->depth].class_name;

	if (name.length || (lexer->spans->len && vec_last(lexer->spans)->name_length))
		lexer->failed |=
			vec_push(lexer->spans, (struct class_span){ (uint32_t)lexer->pos,
								    name.start, name.length }) != 0;
}

static void open_bracket(struct lexer *lexer, char closer)
{
	struct bracket *outer = &lexer->brackets[lexer->depth];
	struct bracket inner = { .closer = closer };

	if (closer == '}') {
		inner.class_name = outer->pending_name;
		outer->pending_name = (struct word){ 0 };
	}
	if (lexer->depth + 1 == NESTING_MAX) {
		lexer->failed = true;
		return;
	}
	lexer->brackets[++lexer->depth] = inner;
	note_span(lexer);
}

/* Reads to the end of a template, or into its next expression. */
static void read_template(struct lexer *lexer)
{
	while (lexer->pos < lexer->size) {
		const int c = lexer->text[lexer->pos++];

		if (c == '`') {
			lexer->follows_value = true;
			return;
		}
		if (c == '$' && peek(lexer, 0) == '{') {
			lexer->pos++;
			open_bracket(lexer, TEMPLATE_PART);
			return;
		}
		lexer->pos += c == '\\';
	}
	lexer->failed = true;
}

static void close_bracket(struct lexer *lexer, int c)
{
	const char closer = lexer->brackets[lexer->depth].closer;

	if (c != (closer == TEMPLATE_PART ? '}' : closer)) {
		lexer->failed = true;
		return;
	}
	lexer->depth--;
	note_span(lexer);
	lexer->follows_value = c != '}';
	if (closer == TEMPLATE_PART)
		read_template(lexer);
}

/* A string or a regular expression, neither of which spans lines. */
static void read_quoted(struct lexer *lexer, int quote)
{
	bool is_in_set = false;

	while (lexer->pos < lexer->size && peek(lexer, 0) != '\n') {
		const int c = lexer->text[lexer->pos++];

		if (c == quote && !is_in_set) {
			lexer->follows_value = true;
			return;
		}
		if (c == '\\')
			lexer->pos += 1 + (peek(lexer, 0) == '\r');
		else if (quote == '/' && (c == '[' || c == ']'))
			is_in_set = c == '[';
	}
	lexer->failed = true;
}

/* After the word `class`, which can also be the name of a property. */
static void read_class_head(struct lexer *lexer, struct word assigned)
{
	struct word name;

	skip_blanks(lexer);
	name = read_word(lexer);
	skip_blanks(lexer);
	if (word_is(lexer, name, "extends") || (!name.length && peek(lexer, 0) == '{'))
		lexer->brackets[lexer->depth].pending_name = assigned;
	else if (name.length &&
		 (peek(lexer, 0) == '{' || word_is(lexer, read_word(lexer), "extends")))
		lexer->brackets[lexer->depth].pending_name = name;
}

static bool precedes_value(const struct lexer *lexer, struct word word)
{
	static const char *const keywords[] = {
		"return", "typeof", "case", "else",   "in",  "of",	   "void",   "throw",
		"yield",  "await",  "do",   "delete", "new", "instanceof", "default"
	};

	for (size_t i = 0; !lexer->is_property && i < ARRAY_SIZE(keywords); i++) {
		if (word_is(lexer, word, keywords[i]))
			return true;
	}
	return false;
}

static void read_token(struct lexer *lexer)
{
	const struct word last_word = lexer->last_word, assigned = lexer->assigned;
	const bool follows_value = lexer->follows_value, follows_dot = lexer->follows_dot;
	const int c = peek(lexer, 0);

	lexer->last_word = lexer->assigned = (struct word){ 0 };
	lexer->follows_dot = c == '.';
	lexer->follows_value = is_word_char(c);
	if (lexer->follows_value) {
		const struct word word = read_word(lexer);

		lexer->last_word = word;
		lexer->is_property = follows_dot;
		if (!follows_dot && word_is(lexer, word, "class"))
			read_class_head(lexer, assigned);
		return;
	}
	lexer->pos++;
	if (c == '(' || c == '[' || c == '{') {
		open_bracket(lexer, c == '(' ? ')' : c == '[' ? ']' : '}');
	} else if (c == ')' || c == ']' || c == '}') {
		close_bracket(lexer, c);
	} else if (c == '`') {
		read_template(lexer);
	} else if (c == '"' || c == '\'' ||
		   (c == '/' && (!follows_value || precedes_value(lexer, last_word)))) {
		read_quoted(lexer, c);
	} else if (c == '=') {
		lexer->assigned = last_word;
	} else if ((c == '+' || c == '-') && peek(lexer, 0) == c) {
		lexer->pos++;
		lexer->follows_value = follows_value;
	}
}

void classes_find(struct cursor source, class_spans *spans)
{
	auto_free struct lexer *lexer = NULL;

	if (!cursor_find(&source, "class", strlen("class")) || !(lexer = calloc(1, sizeof(*lexer))))
		return;
	lexer->text = source.data;
	lexer->size = source.size;
	lexer->spans = spans;
	for (skip_blanks(lexer); lexer->pos < lexer->size && !lexer->failed; skip_blanks(lexer))
		read_token(lexer);
	if (lexer->failed || lexer->depth)
		vec_free(spans);
}
