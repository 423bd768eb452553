#include "base/container/buf.h"

#include <stdarg.h>

#include "base/container/vec.h"

char *buf_reserve(struct buf *buf, size_t size)
{
	if (buf->failed)
		return NULL;
	if (size >= buf->capacity - buf->len) {
		char *data = vec_grow(buf->data, &buf->capacity, buf->len + 1, MAX(size, 63), 1);

		if (!data) {
			buf->failed = true;
			return NULL;
		}
		buf->data = data;
		data[buf->len] = '\0';
	}
	return buf->data + buf->len;
}

void buf_commit(struct buf *buf, size_t size)
{
	buf->len += size;
	buf->data[buf->len] = '\0';
}

void buf_add(struct buf *buf, const void *data, size_t size)
{
	char *room = size ? buf_reserve(buf, size) : NULL;

	if (!room)
		return;
	memcpy(room, data, size);
	buf_commit(buf, size);
}

void buf_puts(struct buf *buf, const char *text)
{
	buf_add(buf, text, strlen(text));
}

void buf_putc(struct buf *buf, char c)
{
	buf_add(buf, &c, 1);
}

void buf_printf(struct buf *buf, const char *format, ...)
{
	size_t needed = 0;

	for (char *room; (room = buf_reserve(buf, needed));) {
		size_t room_size = buf->capacity - buf->len;
		va_list args;
		int len;

		va_start(args, format);
		len = vsnprintf(room, room_size, format, args);
		va_end(args);
		if (len >= 0 && (size_t)len < room_size) {
			buf_commit(buf, (size_t)len);
			return;
		}
		*room = '\0';
		buf->failed = len < 0;
		needed = (size_t)len;
	}
}

void buf_truncate(struct buf *buf, size_t len)
{
	if (len >= buf->len)
		return;
	buf->len = len;
	buf->data[len] = '\0';
}

char *buf_take(struct buf *buf)
{
	char *text = buf_reserve(buf, 0) ? take_ptr(buf->data) : NULL;

	buf_free(buf);
	return text;
}

void buf_free(struct buf *buf)
{
	free(buf->data);
	*buf = (struct buf){ 0 };
}
