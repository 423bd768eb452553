#include "base/io/lines.h"

#include "base/error.h"
#include "base/text/text.h"

#define CHUNK_BYTES (64 * KIB)

static ssize_t read_chunk(struct line_reader *reader, char *room)
{
	ssize_t got;

	if (reader->source)
		return reader->source(reader->ctx, room, CHUNK_BYTES);
	got = TEMP_FAILURE_RETRY(read(reader->fd, room, CHUNK_BYTES));
	return got < 0 ? neg_errno() : got;
}

/* Makes one newline of each CR and CRLF, also of one split between chunks. Returns the new size. */
static size_t unify_endings(struct line_reader *reader, char *text, size_t size)
{
	size_t kept = 0;

	if (!reader->after_cr && !memchr(text, '\r', size))
		return size;
	for (size_t i = 0; i < size; i++) {
		char byte = text[i];

		if (byte == '\r')
			text[kept++] = '\n';
		else if (byte != '\n' || !reader->after_cr)
			text[kept++] = byte;
		reader->after_cr = byte == '\r';
	}
	return kept;
}

static int refill(struct line_reader *reader)
{
	struct buf *pending = &reader->pending;
	ssize_t got;
	char *room;

	if (reader->start) {
		memmove(pending->data, pending->data + reader->start, pending->len - reader->start);
		buf_truncate(pending, pending->len - reader->start);
		reader->start = 0;
	}
	reader->searched = pending->len;
	room = buf_reserve(pending, CHUNK_BYTES);
	if (!room)
		return -ENOMEM;
	got = read_chunk(reader, room);
	if (got < 0)
		return (int)got;
	buf_commit(pending,
		   reader->cr_ends_line ? unify_endings(reader, room, (size_t)got) : (size_t)got);
	reader->ended = !got;
	return 0;
}

/* Hands out the pending bytes up to `end`, where a newline or the closing NUL stands. */
static int cut_line(struct line_reader *reader, size_t end, char **line, size_t *len)
{
	char *text = reader->pending.data + reader->start;
	size_t size = end - reader->start;

	reader->start = reader->searched = MIN(end + 1, reader->pending.len);
	reader->number++;
	while (size && text[size - 1] == '\r')
		size--;
	text[size] = '\0';
	/* Files joined with cat have a byte order mark on later lines too. */
	if (starts_with(text, BYTE_ORDER_MARK)) {
		text += strlen(BYTE_ORDER_MARK);
		size -= strlen(BYTE_ORDER_MARK);
	}
	if (size > reader->max_line_bytes)
		return -E2BIG;
	*line = text;
	if (len)
		*len = size;
	return 1;
}

int line_reader_next(struct line_reader *reader, char **line, size_t *len)
{
	struct buf *pending = &reader->pending;

	for (;;) {
		size_t unsearched = pending->len - reader->searched;
		char *newline = unsearched
					? memchr(pending->data + reader->searched, '\n', unsearched)
					: NULL;
		size_t end = newline ? (size_t)(newline - pending->data) : pending->len;
		int ret;

		if (reader->skipping) {
			reader->start = reader->searched = newline ? end + 1 : end;
			reader->skipping = !newline;
			if (newline)
				continue;
		} else if (newline || (reader->ended && end > reader->start)) {
			return cut_line(reader, end, line, len);
		} else if (end - reader->start > reader->max_line_bytes + sizeof(BYTE_ORDER_MARK)) {
			reader->skipping = true;
			reader->number++;
			return -E2BIG;
		}
		if (reader->ended)
			return 0;
		ret = refill(reader);
		if (ret)
			return ret;
	}
}

void line_reader_free(struct line_reader *reader)
{
	buf_free(&reader->pending);
}
