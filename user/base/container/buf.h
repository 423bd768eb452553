/*
 * A growing run of bytes, for building text. Running out of memory latches `failed` and makes later
 * calls do nothing, so a writer checks buf_status() once, at its end. Zeroed is empty.
 */
#pragma once

#include <errno.h>

#include "base/cleanup.h"
#include "base/macros.h"

struct buf {
	char *data; /* NULL, or followed by a NUL */
	size_t len, capacity;
	bool failed;
};

#define auto_buf with_cleanup(buf_free)

void buf_add(struct buf *buf, const void *data, size_t size);
void buf_puts(struct buf *buf, const char *text);
void buf_putc(struct buf *buf, char c);
void buf_printf(struct buf *buf, const char *format, ...) PRINTF_LIKE(2);

/* Room for `size` more bytes, or NULL. buf_commit() then tells how many were written. */
char *buf_reserve(struct buf *buf, size_t size);
void buf_commit(struct buf *buf, size_t size);

/* Shortens it to `len` bytes. */
void buf_truncate(struct buf *buf, size_t len);

static inline const char *buf_str(const struct buf *buf)
{
	return buf->data ? buf->data : "";
}

static inline int buf_status(const struct buf *buf)
{
	return buf->failed ? -ENOMEM : 0;
}

/* Hands the text over, or NULL if it failed, and leaves the buf empty. */
char *buf_take(struct buf *buf);

/* Leaves it empty and usable. */
void buf_free(struct buf *buf);
