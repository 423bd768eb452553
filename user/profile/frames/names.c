#include "profile/frames/names.h"

#include <ctype.h>
#include <stdio.h>
#include <unistr.h>
#include <uniwidth.h>

#include "base/io/file.h"
#include "base/text/text.h"

#define GAP ".."
#define GAP_COLUMNS 2

static size_t columns_in(const char *text, size_t size)
{
	return (size_t)u8_width((const uint8_t *)text, size, "UTF-8");
}

size_t name_columns(const char *text)
{
	return columns_in(text, strlen(text));
}

/* A scope is a package, a class or a function. This tells whether one starts after a separator. */
static bool starts_scope(const char *text)
{
	static const char *const clones[] = {
		"cold", "part",	      "isra", "constprop", "lto_priv",
		"llvm", "localalias", "func", "gowrap",	   "deferwrap"
	};

	for (size_t i = 0; i < ARRAY_SIZE(clones); i++) {
		if (starts_with(text, clones[i]) &&
		    !isalpha((unsigned char)text[strlen(clones[i])]) &&
		    text[strlen(clones[i])] != '_')
			return false;
	}
	return *text && !strchr("{.:0123456789", *text);
}

static size_t nest(size_t depth, char c)
{
	if (strchr("(<[{", c))
		return depth + 1;
	return depth && strchr(")>]}", c) ? depth - 1 : depth;
}

/* The start of the scope after the one at `start`; 0 if there is none before `end`. */
static size_t next_scope(const char *name, size_t start, size_t end)
{
	size_t depth = 0;

	/* An operator's brackets are not paired. */
	if (starts_with(name + start, "operator") && !isalnum((unsigned char)name[start + 8]))
		return 0;
	for (size_t i = start; i + 1 < end; i++) {
		depth = nest(depth, name[i]);
		if (!depth && i > start && strchr(".:/#\\", name[i]) && starts_scope(name + i + 1))
			return i + 1;
	}
	return 0;
}

/* Where " (file.py:12)" starts, or else the name's end. */
static size_t file_start(const char *name)
{
	size_t len = strlen(name), depth = 0;

	for (size_t i = ends_with(name, ")") ? len : 0; i-- > 1;) {
		depth += (size_t)(name[i] == ')') - (name[i] == '(');
		if (!depth)
			return name[i - 1] == ' ' ? i - 1 : len;
	}
	return len;
}

/* The length of "rescue in block (2 levels) in " and its like, or 0. */
static size_t prefix_length(const char *name)
{
	size_t length = 0;

	for (int more = 1; more; length += (size_t)more) {
		const char *rest = name + length;

		more = 0;
		if (starts_with(rest, "block in "))
			more = strlen("block in ");
		else if (starts_with(rest, "rescue in ") || starts_with(rest, "ensure in "))
			more = strlen("rescue in ");
		else if (starts_with(rest, "block ("))
			(void)sscanf(rest, "block (%*[0-9] levels) in%*1[ ]%n", &more);
	}
	return length;
}

struct name_parts name_split(const char *name)
{
	const size_t end = file_start(name), prefix = prefix_length(name);
	const size_t start = prefix < end ? prefix : 0;
	struct name_parts parts = { start, start, start, end };

	for (size_t next; (next = next_scope(name, parts.function_start, parts.function_end));) {
		parts.class_start = parts.function_start;
		parts.function_start = next;
	}
	return parts;
}

/* The prefix's first word and the space after that. */
static size_t short_prefix_length(const char *name, const struct name_parts *parts)
{
	return parts->prefix_end ? strcspn(name, " ") + 1 : 0;
}

size_t name_least_columns(const char *name)
{
	const struct name_parts parts = name_split(name);
	const size_t prefix = short_prefix_length(name, &parts);
	const char *function = name + parts.function_start;
	size_t len;

	if (!*function)
		return 0;
	len = MIN(parts.function_end - parts.function_start, 1 + strcspn(function + 1, "(<"));
	return prefix + GAP_COLUMNS + columns_in(function, len);
}

/* Adds the name from the first scope, up to the one at `last`, from which it fits. */
static bool add_from_scope(struct buf *to, const char *name, size_t last, size_t columns)
{
	const size_t end = file_start(name);
	size_t start = 0, left = name_columns(name);

	while (left + (start ? GAP_COLUMNS : 0) > columns) {
		size_t next = next_scope(name, start, end);

		if (!next || next > last)
			return false;
		left -= columns_in(name + start, next - start);
		start = next;
	}
	buf_printf(to, "%s%s", start ? GAP : "", name + start);
	return true;
}

/* Go's "(*T)", Python's "<locals>" and the brackets of an operator are no lists of arguments. */
static bool opens_arguments(const char *name, size_t i)
{
	const size_t operator_end = i && name[i - 1] == '<' ? i - 1 : i, len = strlen("operator");

	return i && strchr("(<[", name[i]) && !strchr(".:", name[i - 1]) &&
	       !(operator_end >= len && starts_with(name + operator_end - len, "operator"));
}

/* "map<K, V>::find(K const&)" becomes "map<..>::find(..)". */
static void add_without_arguments(struct buf *to, const char *name, size_t end)
{
	size_t depth = 0, opened = 0;

	for (size_t i = 0; i < end; i++) {
		const size_t outer = depth;

		if (outer || opens_arguments(name, i))
			depth = nest(depth, name[i]);
		if (outer && !depth && i > opened + 1)
			buf_puts(to, GAP);
		if (!outer || !depth)
			buf_putc(to, name[i]);
		if (!outer)
			opened = i;
	}
}

void name_add_cut(struct buf *to, const char *text, size_t columns)
{
	size_t len = 0;

	if (name_columns(text) <= columns) {
		buf_puts(to, text);
		return;
	}
	for (size_t used = GAP_COLUMNS; text[len];) {
		size_t size = (size_t)MAX(u8_strmblen((const uint8_t *)text + len), 1);

		used += columns_in(text + len, size);
		if (used > columns)
			break;
		len += size;
	}
	buf_add(to, text, len);
	buf_puts(to, GAP);
}

static void add_fitted_without_prefix(struct buf *to, const char *name, size_t columns)
{
	struct name_parts parts = name_split(name);
	struct buf brief auto_buf = { 0 };

	if (add_from_scope(to, name, parts.class_start, columns))
		return;
	add_without_arguments(&brief, name, parts.function_end);
	buf_puts(&brief, name + parts.function_end);
	parts = name_split(buf_str(&brief));
	to->failed |= brief.failed;
	if (add_from_scope(to, buf_str(&brief), parts.class_start, columns))
		return;
	buf_truncate(&brief, parts.function_end);
	if (!add_from_scope(to, buf_str(&brief), parts.function_start, columns))
		name_add_cut(to, buf_str(&brief) + parts.function_start, columns);
}

void name_add_fitted(struct buf *to, const char *name, size_t columns)
{
	const struct name_parts parts = name_split(name);
	const char *rest = name + parts.prefix_end;
	const size_t least = MIN(name_least_columns(rest), name_columns(rest));
	size_t kept = parts.prefix_end;

	if (kept + least > columns)
		kept = short_prefix_length(name, &parts);
	if (kept + MAX(least, GAP_COLUMNS) > columns && name_columns(name) > columns)
		kept = 0;
	buf_add(to, name, kept);
	add_fitted_without_prefix(to, rest, columns - kept);
}

void name_add_file(struct buf *to, const char *path)
{
	const char *base = path_base(path);
	const bool is_label =
		(*path == '<' && ends_with(path, ">")) || (*path == '(' && ends_with(path, ")"));
	size_t opening = is_label && base != path ? strcspn(path, "/") : 0;

	while (opening && !strchr("<(: ", path[opening - 1]))
		opening--;
	buf_add(to, path, opening);
	buf_puts(to, base);
}
