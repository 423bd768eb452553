#include "format/lines.h"

#include <ctype.h>
#include <inttypes.h>

#include "base/log.h"
#include "base/text/text.h"

#define CHUNK_BYTES (64 * KIB)

static char *trim_end(char *line)
{
	for (size_t len = strlen(line); len && isblank((unsigned char)line[len - 1]);)
		line[--len] = '\0';
	return line;
}

static struct utf16_source source_of(const struct reader_call *call)
{
	return (struct utf16_source){ input_read, call->input, .err = call->input->err };
}

void format_lines_open(struct format_lines *lines, const struct reader_call *call)
{
	bool is_utf16;

	lines->bytes = source_of(call);
	is_utf16 = utf16_detect(call->start, &lines->bytes.is_big_endian);
	lines->reader = (struct line_reader){
		.source = is_utf16 ? utf16_read : input_read,
		.ctx = is_utf16 ? (void *)&lines->bytes : call->input,
		.max_line_bytes = READ_MAX_LINE_BYTES,
		.cr_ends_line = true,
	};
}

void format_lines_close(struct format_lines *lines)
{
	line_reader_free(&lines->reader);
}

int format_lines_next(struct format_lines *lines, char **line, size_t *len)
{
	const int ret = line_reader_next(&lines->reader, line, len);

	if (ret == -E2BIG)
		error_format(lines->bytes.err, "line %" PRIu64 " is longer than %zu MiB, the limit",
			     lines->reader.number, READ_MAX_LINE_BYTES / MIB);
	return ret;
}

int format_lines_visit(const struct reader_call *call, format_line_fn *visit, void *ctx)
{
	struct format_lines lines with_cleanup(format_lines_close);
	char *line;
	int ret;

	format_lines_open(&lines, call);
	while ((ret = format_lines_next(&lines, &line, NULL)) > 0) {
		ret = visit(ctx, trim_end(line), lines.reader.number);
		if (ret)
			break;
	}
	return ret;
}

static ssize_t read_cursor(void *cursor, void *data, size_t size)
{
	size = MIN(size, cursor_left(cursor));
	if (size)
		memcpy(data, cursor_bytes(cursor, size), size);
	return (ssize_t)size;
}

/* It allocates nothing, since a failure would give the file to the wrong reader. */
bool format_start_has_line(struct cursor start, format_line_fn *test, void *ctx)
{
	struct error ignored = { 0 };
	struct utf16_source bytes = { read_cursor, &start, .err = &ignored };
	const bool is_utf16 = utf16_detect(start, &bytes.is_big_endian);
	char text[2 * INPUT_PEEK_BYTES], *rest = text;
	size_t len = 0;
	ssize_t got;
	int ret = 0;

	while ((got = is_utf16 ? utf16_read(&bytes, text + len, sizeof(text) - 1 - len)
			       : read_cursor(&start, text + len, sizeof(text) - 1 - len)) > 0)
		len += (size_t)got;
	text[len] = '\0';
	if (starts_with(text, BYTE_ORDER_MARK))
		rest += strlen(BYTE_ORDER_MARK);
	while (!ret && rest)
		ret = test(ctx, trim_end(strsep(&rest, "\r\n")), 0);
	return ret == 1;
}

int format_read_text(const struct reader_call *call, struct buf *text)
{
	struct utf16_source bytes = source_of(call);

	if (!utf16_detect(call->start, &bytes.is_big_endian))
		return input_read_all(call->input, text);
	for (;;) {
		char *room = buf_reserve(text, CHUNK_BYTES);
		const ssize_t got = room ? utf16_read(&bytes, room, CHUNK_BYTES) : -ENOMEM;

		if (got <= 0)
			return (int)got;
		buf_commit(text, (size_t)got);
	}
}

void skipped_lines_add(struct skipped_lines *skipped, uint64_t number)
{
	skipped->count++;
	skipped->first = skipped->first ?: number;
}

void skipped_lines_warn(const struct skipped_lines *skipped, const char *name)
{
	if (skipped->count)
		log_warn("%s: did not understand %" PRIu64 " line%s line %" PRIu64, name,
			 skipped->count, skipped->count > 1 ? "s, the first at" : ", at",
			 skipped->first);
}
