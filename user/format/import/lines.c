#include "format/import/lines.h"

#include <ctype.h>
#include <inttypes.h>

#include "base/io/utf16.h"
#include "base/log.h"

#define CHUNK_BYTES (64 * KIB)

static int visit_lines(struct cursor start, struct utf16_source bytes, import_line_fn *visit,
		       void *ctx)
{
	const bool is_utf16 = utf16_detect(start, &bytes.is_big_endian);
	struct line_reader lines with_cleanup(line_reader_free) = {
		.source = is_utf16 ? utf16_read : bytes.source,
		.ctx = is_utf16 ? &bytes : bytes.ctx,
		.max_line_bytes = READ_MAX_LINE_BYTES,
		.cr_ends_line = true,
	};
	char *line;
	int ret;

	while ((ret = line_reader_next(&lines, &line, NULL)) > 0) {
		for (size_t len = strlen(line); len && isblank((unsigned char)line[len - 1]);)
			line[--len] = '\0';
		ret = visit(ctx, line, lines.number);
		if (ret)
			return ret;
	}
	if (ret == -E2BIG)
		error_format(bytes.err, "line %" PRIu64 " is longer than %zu MiB, the limit",
			     lines.number, READ_MAX_LINE_BYTES / MIB);
	return ret;
}

static struct utf16_source source_of(const struct reader_call *call)
{
	return (struct utf16_source){ input_read, call->input, .err = call->input->err };
}

int import_lines(const struct reader_call *call, import_line_fn *visit, void *ctx)
{
	return visit_lines(call->start, source_of(call), visit, ctx);
}

static ssize_t read_cursor(void *cursor, void *data, size_t size)
{
	size = MIN(size, cursor_left(cursor));
	if (size)
		memcpy(data, cursor_bytes(cursor, size), size);
	return (ssize_t)size;
}

bool import_start_has(struct cursor start, import_line_fn *test, void *ctx)
{
	struct cursor rest = start;
	struct error ignored = { 0 };

	return visit_lines(start, (struct utf16_source){ read_cursor, &rest, .err = &ignored },
			   test, ctx) == 1;
}

int import_text(const struct reader_call *call, struct buf *text)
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
