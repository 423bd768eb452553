/*
 * Text from a profiled program or a foreign file, made safe to show. A name can hold any bytes,
 * including terminal escapes and markup, so whatever prints one passes it through the call here
 * that fits the destination.
 */
#pragma once

#include <string.h>

#include "base/container/buf.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf" /* in UTF-8 */

static inline bool starts_with(const char *text, const char *prefix)
{
	return !strncmp(text, prefix, strlen(prefix));
}

static inline bool ends_with(const char *text, const char *suffix)
{
	size_t len = strlen(text), suffix_len = strlen(suffix);

	return len >= suffix_len && !strcmp(text + len - suffix_len, suffix);
}

/* The length of the valid UTF-8 character that the `size` > 0 bytes start with, or 0. */
size_t utf8_decode(const char *text, size_t size, uint32_t *code_point);

/* Writes at most four bytes, and returns how many. NUL, and what is no character, become U+FFFD. */
size_t utf8_encode(char *out, uint64_t code);

/*
 * Clean text is valid UTF-8 that XML allows and that cannot steer a terminal. Cleaning turns each
 * control character (C0, DEL, C1) into a space, and each byte that is not UTF-8 into U+FFFD.
 */
bool text_is_clean(const char *text, size_t size);
void text_add_clean(struct buf *buf, const char *text, size_t size);

/* The same within the string's own bytes, so with `?` for U+FFFD. */
void text_clean_in_place(char *text);

/* Clean text for an XML or HTML element or quoted attribute. */
void text_add_xml(struct buf *buf, const char *text);

/* Writes 2 * size lower-case digits and a NUL. */
void text_hex(char *out, const void *data, size_t size);
