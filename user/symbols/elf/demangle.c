#include "symbols/elf/demangle.h"

#include <ctype.h>
#include <setjmp.h>

#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

#include "base/text.h"

/* libiberty takes 64 bytes of stack for each pair of a template and a reference to a parameter. */
#define TEMPLATE_PAIRS_MAX 16384

struct printer {
	struct buf *out;
	jmp_buf too_long;
};

struct scheme {
	const char *prefix;
	bool (*is_safe)(const char *name);
	int (*print)(const char *name, int options, demangle_callbackref add, void *printer);
	int options;
	void (*tidy)(struct buf *text);
};

/* Back references let a short name stand for an endless one, and only a jump stops libiberty. */
static void add_piece(const char *text, size_t size, void *opaque)
{
	struct printer *printer = opaque;

	buf_add(printer->out, text, size);
	if (printer->out->len <= DEMANGLED_MAX_BYTES && !printer->out->failed)
		return;
	/* It holds heap memory only while it prints a Rust identifier that is not ASCII. */
	for (size_t i = 0; i < size; i++)
		if (!isascii(text[i]) && printer->out->len < 2 * DEMANGLED_MAX_BYTES)
			return;
	longjmp(printer->too_long, 1);
}

static bool cxx_is_safe(const char *name)
{
	size_t templates = 0, references = 0;

	for (const char *c = name; *c; c++) {
		templates += *c == 'I';
		references += (*c == 'R' || *c == 'O') && (c[1] == 'T' || c[1] == 'S');
	}
	return templates * references <= TEMPLATE_PAIRS_MAX;
}

/* libiberty counts through the lifetimes of a binder, "G<base 62>_", however many it claims. */
static bool rust_is_safe(const char *name)
{
	for (const char *c = name + 1; *c; c++) {
		size_t digits = 0;

		if (*c != 'G' || (c[-1] != 'F' && c[-1] != 'D'))
			continue;
		while (isalnum((unsigned char)c[1 + digits]))
			digits++;
		if (digits > 2 && c[1 + digits] == '_')
			return false;
	}
	return true;
}

/* The length of the parameter list that `text` starts with, qualifiers included; 0 if unclosed. */
static size_t parameters_len(const char *text)
{
	static const char *const qualifiers[] = { " const", " volatile", " &&", " &" };
	size_t len = 0, depth = 0;

	do {
		if (!text[len])
			return 0;
		depth += (size_t)((text[len] == '(') - (text[len] == ')'));
		len++;
	} while (depth);
	for (size_t i = 0; i < ARRAY_SIZE(qualifiers); i++)
		if (starts_with(text + len, qualifiers[i]))
			len += strlen(qualifiers[i]);
	return len;
}

/* How much of `text` to leave out. */
static size_t clutter_len(const char *text)
{
	size_t len;

	if (starts_with(text, "[abi:"))
		return text[len = strcspn(text, "]")] ? len + 1 : 0;
	if (*text != '(' || starts_with(text, "(anonymous namespace)"))
		return 0;
	len = parameters_len(text);
	return starts_with(text + len, "::") || text[len] == '#' ? len : 0;
}

/* "f[abi:cxx11](int) const::{lambda(char)#1}::operator()" is "f::{lambda#1}::operator()". */
static void drop_inner_parameters(struct buf *text)
{
	size_t kept = 0;

	for (const char *c = text->data; *c;) {
		size_t clutter = clutter_len(c);

		if (clutter)
			c += clutter;
		else
			text->data[kept++] = *c++;
	}
	buf_truncate(text, kept);
}

/* Rust's older mangling is valid C++ too, so it comes first. */
static const struct scheme schemes[] = {
	{ "_R", rust_is_safe, rust_demangle_callback, 0, NULL },
	{ "_ZN", NULL, rust_demangle_callback, 0, NULL },
	{ "_Z", cxx_is_safe, cplus_demangle_v3_callback, DMGL_NO_RECURSE_LIMIT | DMGL_RET_DROP,
	  drop_inner_parameters },
};

static bool print_name(const struct scheme *scheme, const char *name, struct buf *out)
{
	struct printer printer = { .out = out };

	buf_truncate(out, 0);
	if (setjmp(printer.too_long))
		return false;
	return scheme->print(name, scheme->options, add_piece, &printer) && out->len &&
	       out->len <= DEMANGLED_MAX_BYTES && !out->failed;
}

const char *demangle(const char *name, struct buf *out)
{
	if (name[0] != '_' || strnlen(name, MANGLED_MAX_BYTES + 1) > MANGLED_MAX_BYTES)
		return name;
	if (out->failed)
		buf_free(out);
	for (const struct scheme *scheme = schemes; scheme < schemes + ARRAY_SIZE(schemes);
	     scheme++) {
		if (!starts_with(name, scheme->prefix) ||
		    (scheme->is_safe && !scheme->is_safe(name)) || !print_name(scheme, name, out))
			continue;
		if (scheme->tidy)
			scheme->tidy(out);
		return out->len ? out->data : name;
	}
	return name;
}
