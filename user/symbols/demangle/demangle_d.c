#include "symbols/demangle/demangle_d.h"

#include <ctype.h>
#include <string.h>

#include "base/text/text.h"
#include "symbols/demangle/demangle.h"

/* NOLINTBEGIN(misc-no-recursion): enter() bounds it */

struct parser {
	const char *start, *at, *end;
	struct buf *out;
	unsigned int depth, steps;
	unsigned int muted; /* above 0 within what is not shown, such as parameters */
};

/* By their letters, from 'a'. */
static const char *const basic_types[] = {
	"char",	  "bool",    "creal", "double", "real",	 "float",	 "byte",   "ubyte",
	"int",	  "ireal",   "uint",  "long",	"ulong", "typeof(null)", "ifloat", "idouble",
	"cfloat", "cdouble", "short", "ushort", "wchar", "void",	 "dchar",
};

/* Types that wrap one other type. */
static const struct {
	const char *code, *before, *after;
} wrappers[] = {
	{ "x", "const(", ")" },	 { "y", "immutable(", ")" }, { "O", "shared(", ")" },
	{ "Ng", "inout(", ")" }, { "Nh", "__vector(", ")" }, { "A", "", "[]" },
	{ "P", "", "*" },
};

static bool read_type(struct parser *parser);
static bool read_qualified(struct parser *parser);

static void put(struct parser *parser, const char *text, size_t len)
{
	if (!parser->muted && parser->out->len <= DEMANGLED_MAX_BYTES)
		buf_add(parser->out, text, len);
}

/* Always true, for use within a chain of conditions. */
static bool say(struct parser *parser, const char *text)
{
	put(parser, text, strlen(text));
	return true;
}

static bool accept_text(struct parser *parser, const char *text)
{
	if (!starts_with(parser->at, text))
		return false;
	parser->at += strlen(text);
	return true;
}

static bool is_next(const struct parser *parser, const char *letters)
{
	return *parser->at && strchr(letters, *parser->at);
}

static bool accept_one(struct parser *parser, const char *letters)
{
	return is_next(parser, letters) && parser->at++;
}

static bool enter(struct parser *parser, bool (*read)(struct parser *))
{
	bool ok;

	if (++parser->steps > DEMANGLE_D_STEPS_MAX || parser->depth == DEMANGLE_D_DEPTH_MAX)
		return false;
	parser->depth++;
	ok = read(parser);
	parser->depth--;
	return ok;
}

static bool skip(struct parser *parser, bool (*read)(struct parser *))
{
	bool ok;

	parser->muted++;
	ok = enter(parser, read);
	parser->muted--;
	return ok;
}

static bool read_count(struct parser *parser, size_t *count)
{
	const char *first = parser->at;

	for (*count = 0; isdigit((unsigned char)*parser->at) && *count <= MANGLED_MAX_BYTES;)
		*count = *count * 10 + (size_t)(*parser->at++ - '0');
	return parser->at > first && *count <= MANGLED_MAX_BYTES;
}

static bool copy_run(struct parser *parser, const char *letters)
{
	const size_t len = strspn(parser->at, letters);

	put(parser, parser->at, len);
	parser->at += len;
	return len;
}

static bool copy_digits(struct parser *parser)
{
	return copy_run(parser, "0123456789");
}

/* "Q" and a distance back, in base 26 with only the last digit in lower case. NULL if bad. */
static const char *read_reference(struct parser *parser)
{
	const char *from = parser->at++;
	size_t distance = 0;

	while (isupper((unsigned char)*parser->at) && distance <= MANGLED_MAX_BYTES)
		distance = distance * 26 + (size_t)(*parser->at++ - 'A');
	if (!islower((unsigned char)*parser->at))
		return NULL;
	distance = distance * 26 + (size_t)(*parser->at++ - 'a');
	return distance && distance <= (size_t)(from - parser->start) ? from - distance : NULL;
}

static bool follow_reference(struct parser *parser, bool (*read)(struct parser *))
{
	const char *target = read_reference(parser), *after = parser->at;
	bool ok;

	if (!target || parser->muted)
		return target;
	parser->at = target;
	ok = enter(parser, read);
	parser->at = after;
	return ok;
}

static bool is_template(const char *text)
{
	return starts_with(text, "__T") || starts_with(text, "__U");
}

static bool is_at_name(const struct parser *parser)
{
	struct parser ahead = *parser;
	const char *text = *parser->at == 'Q' ? read_reference(&ahead) : parser->at;

	return text && (isdigit((unsigned char)*text) || is_template(parser->at));
}

static bool read_identifier(struct parser *parser)
{
	size_t len;

	if (*parser->at == 'Q')
		return follow_reference(parser, read_identifier);
	if (!read_count(parser, &len) || len > (size_t)(parser->end - parser->at))
		return false;
	put(parser, parser->at, len);
	parser->at += len;
	return true;
}

static bool read_mangled(struct parser *parser)
{
	return accept_text(parser, "_D") && enter(parser, read_qualified) &&
	       (accept_text(parser, "Z") || skip(parser, read_type));
}

static bool read_float(struct parser *parser)
{
	if (starts_with(parser->at, "NAN") || starts_with(parser->at, "INF"))
		return say(parser, *parser->at == 'N' ? "NaN" : "Inf") && (parser->at += 3);
	if (accept_text(parser, "N"))
		return say(parser, "-") && enter(parser, read_float);
	return say(parser, "0x") && copy_run(parser, "0123456789ABCDEF") &&
	       accept_text(parser, "P") && say(parser, accept_text(parser, "N") ? "p-" : "p") &&
	       copy_digits(parser);
}

static bool read_string(struct parser *parser)
{
	size_t len;

	if (!read_count(parser, &len) || !accept_text(parser, "_") ||
	    2 * len > (size_t)(parser->end - parser->at))
		return false;
	say(parser, "\"");
	for (; len; len--, parser->at += 2) {
		const char digits[] = { parser->at[0], parser->at[1], 0 };
		const char byte = (char)strtoul(digits, NULL, 16);

		put(parser, byte >= ' ' && byte <= '~' ? &byte : "?", 1);
	}
	return say(parser, "\"");
}

static bool read_value(struct parser *parser);

static bool read_list(struct parser *parser, size_t count, bool (*read)(struct parser *))
{
	for (size_t i = 0; i < count; i++)
		if (!say(parser, i ? ", " : "") || !enter(parser, read))
			return false;
	return true;
}

static bool read_pair(struct parser *parser)
{
	return enter(parser, read_value) && say(parser, ":") && enter(parser, read_value);
}

static bool read_literal(struct parser *parser, bool (*read)(struct parser *))
{
	size_t count;

	return read_count(parser, &count) && say(parser, "[") && read_list(parser, count, read) &&
	       say(parser, "]");
}

static bool read_value(struct parser *parser)
{
	if (accept_text(parser, "n"))
		return say(parser, "null");
	if (accept_text(parser, "N"))
		return say(parser, "-") && copy_digits(parser);
	if (accept_text(parser, "e"))
		return read_float(parser);
	if (accept_text(parser, "c"))
		return read_float(parser) && accept_text(parser, "c") && say(parser, "+") &&
		       read_float(parser) && say(parser, "i");
	if (accept_one(parser, "awd"))
		return read_string(parser);
	if (accept_one(parser, "AS"))
		return read_literal(parser, read_value);
	if (accept_text(parser, "f"))
		return read_mangled(parser);
	accept_text(parser, "i");
	return copy_digits(parser);
}

/* A value's type decides how it is read. */
static bool read_typed_value(struct parser *parser)
{
	struct parser ahead = *parser;
	const char *type = *parser->at == 'Q' ? read_reference(&ahead) : parser->at;

	if (!type || !skip(parser, read_type))
		return false;
	if (*type == 'H' && accept_text(parser, "A"))
		return read_literal(parser, read_pair);
	if (*type == 'b' && (accept_text(parser, "i0") || accept_text(parser, "i1")))
		return say(parser, parser->at[-1] == '1' ? "true" : "false");
	return read_value(parser);
}

static bool read_argument(struct parser *parser)
{
	accept_text(parser, "H");
	if (accept_text(parser, "T"))
		return read_type(parser);
	if (accept_text(parser, "V"))
		return read_typed_value(parser);
	if (accept_text(parser, "X"))
		return read_identifier(parser);
	return accept_text(parser, "S") &&
	       (starts_with(parser->at, "_D") ? read_mangled(parser) : read_qualified(parser));
}

static bool read_name(struct parser *parser)
{
	const char *after_length = parser->at + strspn(parser->at, "0123456789");

	if (!is_template(after_length))
		return read_identifier(parser);
	parser->at = after_length + strlen("__T");
	if (!read_identifier(parser))
		return false;
	say(parser, "!(");
	for (size_t i = 0; !accept_text(parser, "Z"); i++)
		if (!say(parser, i ? ", " : "") || !enter(parser, read_argument))
			return false;
	return say(parser, ")");
}

static void skip_modifiers(struct parser *parser)
{
	while (accept_one(parser, "xyO") || accept_text(parser, "Ng"))
		;
}

#define CONVENTIONS "FUWVRY"

/* A function's type without its result. */
static bool read_signature(struct parser *parser)
{
	if (!accept_one(parser, CONVENTIONS))
		return false;
	while (*parser->at == 'N' && parser->at[1] && strchr("abcdefijlm", parser->at[1]))
		parser->at += 2;
	while (!accept_one(parser, "XYZ")) {
		while (accept_one(parser, "IJKLM") || accept_text(parser, "Nk"))
			;
		if (!enter(parser, read_type))
			return false;
	}
	return true;
}

/* The same letters may start whatever follows the name, so a failure here is none. */
static void skip_signature_if_any(struct parser *parser)
{
	const char *before = parser->at;

	if (accept_text(parser, "M"))
		skip_modifiers(parser);
	if (!is_next(parser, CONVENTIONS) || !skip(parser, read_signature) || !*parser->at)
		parser->at = before;
}

static bool read_qualified(struct parser *parser)
{
	size_t count = 0;

	while (is_at_name(parser)) {
		if (accept_text(parser, "0")) /* an anonymous scope */
			continue;
		if (!say(parser, count++ ? "." : "") || !enter(parser, read_name))
			return false;
		skip_signature_if_any(parser);
	}
	return count;
}

static bool read_array_type(struct parser *parser, bool (*read_index)(struct parser *))
{
	const char *index = parser->at, *after;

	if (!skip(parser, read_index) || !enter(parser, read_type))
		return false;
	if (parser->muted)
		return true;
	after = parser->at;
	parser->at = index;
	if (!say(parser, "[") || !enter(parser, read_index))
		return false;
	parser->at = after;
	return say(parser, "]");
}

static bool read_function_type(struct parser *parser)
{
	if (*parser->at == 'Q')
		return follow_reference(parser, read_function_type);
	return skip(parser, read_signature) && enter(parser, read_type);
}

static bool read_type(struct parser *parser)
{
	const size_t letter = (size_t)(*parser->at - 'a');
	size_t count;

	if (letter < ARRAY_SIZE(basic_types))
		return parser->at++ && say(parser, basic_types[letter]);
	for (size_t i = 0; i < ARRAY_SIZE(wrappers); i++)
		if (accept_text(parser, wrappers[i].code))
			return say(parser, wrappers[i].before) && enter(parser, read_type) &&
			       say(parser, wrappers[i].after);
	if (*parser->at == 'Q')
		return follow_reference(parser, read_type);
	if (is_next(parser, CONVENTIONS))
		return read_function_type(parser) && say(parser, " function");
	if (accept_one(parser, "DM")) { /* a delegate, or a method whose type is a reference */
		skip_modifiers(parser);
		return read_function_type(parser) && say(parser, " delegate");
	}
	if (accept_one(parser, "CSETI"))
		return enter(parser, read_qualified);
	if (accept_one(parser, "GH"))
		return read_array_type(parser, parser->at[-1] == 'G' ? copy_digits : read_type);
	if (accept_text(parser, "B"))
		return read_count(parser, &count) && say(parser, "Tuple!(") &&
		       read_list(parser, count, read_type) && say(parser, ")");
	if (accept_text(parser, "Nn"))
		return say(parser, "noreturn");
	return accept_text(parser, "z") && accept_one(parser, "ik") &&
	       say(parser, parser->at[-1] == 'i' ? "cent" : "ucent");
}

/* NOLINTEND(misc-no-recursion) */

bool demangle_d(const char *name, struct buf *out)
{
	struct parser parser = { .start = name, .at = name, .end = strchr(name, 0), .out = out };
	const bool ok =
		accept_text(&parser, "_Dmain") ? say(&parser, "D main") : read_mangled(&parser);

	/* Compilers add suffixes such as ".part.0". */
	return ok && (!*parser.at || *parser.at == '.') && parser.steps <= DEMANGLE_D_STEPS_MAX;
}
