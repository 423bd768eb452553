#include "symbols/demangle/demangle.h"

#include <ctype.h>
#include <setjmp.h>

#include "base/text/text.h"
#include "symbols/demangle/demangle_d.h"
#include "symbols/demangle/demangle_guard.h"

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

/*
 * Back references let a short name expand without end. libiberty has no way to be cancelled, so at
 * the limit this callback leaves it by longjmp().
 */
static void add_piece(const char *text, size_t size, void *opaque)
{
	struct printer *printer = opaque;

	buf_add(printer->out, text, size);
	if (printer->out->len <= DEMANGLED_MAX_BYTES && !printer->out->failed)
		return;
	/*
	 * A jump must not leak: libiberty holds heap memory only while it prints a Rust identifier
	 * that is not ASCII.
	 */
	for (size_t i = 0; i < size; i++)
		if (!isascii(text[i]) && printer->out->len < 2 * DEMANGLED_MAX_BYTES)
			return;
	longjmp(printer->too_long, 1);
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
	return starts_with(text + len, "::") || text[len] == '#' || !text[len] ? len : 0;
}

/* "f[abi:cxx11](int) const::{lambda(char)#1}::operator()" is "f::{lambda#1}::operator()". */
static void drop_inner_parameters(struct buf *text)
{
	size_t kept = 0;

	for (const char *c = text->data; *c;) {
		size_t whole = *c == 'o' && starts_with(c, "operator()") ? strlen("operator()") : 1;
		size_t clutter = *c == '[' || *c == '(' ? clutter_len(c) : 0;

		c += clutter;
		for (size_t i = 0; i < whole && !clutter; i++)
			text->data[kept++] = *c++;
	}
	buf_truncate(text, kept);
}

/* Rust's older mangling is valid C++ too, so it comes first. */
static const struct scheme schemes[] = {
	{ "_R", demangle_rust_is_safe, rust_demangle_callback, 0, NULL },
	{ "_ZN", NULL, rust_demangle_callback, 0, NULL },
	{ "_Z", demangle_cxx_is_safe, cplus_demangle_v3_callback, CXX_OPTIONS,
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

static bool print_readable(const char *name, struct buf *out)
{
	if (starts_with(name, "_D")) {
		buf_truncate(out, 0);
		return demangle_d(name, out) && out->len && out->len <= DEMANGLED_MAX_BYTES;
	}
	for (const struct scheme *scheme = schemes; scheme < schemes + ARRAY_SIZE(schemes);
	     scheme++) {
		if (!starts_with(name, scheme->prefix) ||
		    (scheme->is_safe && !scheme->is_safe(name)) || !print_name(scheme, name, out))
			continue;
		if (scheme->tidy)
			scheme->tidy(out);
		return out->len;
	}
	return false;
}

bool demangle_is_mangled(const char *name)
{
	return starts_with(name, "_Z") || starts_with(name, "_R") ||
	       (starts_with(name, "_D") && (isdigit((unsigned char)name[2]) || name[2] == 'm'));
}

const char *demangle(const char *name, struct buf *out)
{
	char bare[MANGLED_MAX_BYTES + 1];
	size_t len = demangle_is_mangled(name) ? strcspn(name, "@ ") : 0;

	if (!len || len > MANGLED_MAX_BYTES)
		return name;
	if (out->failed)
		buf_free(out);
	/* A copy, since the name may lie in a file that changes after the guards have seen it. */
	memcpy(bare, name, len);
	bare[len] = '\0';
	if (!print_readable(bare, out))
		return name;
	buf_puts(out, name + len);
	return out->failed ? name : out->data;
}
