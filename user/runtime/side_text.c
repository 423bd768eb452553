#include "runtime/side_text.h"

void side_text_skip(struct cursor *items)
{
	struct side_text text;

	cursor_read(items, &text, sizeof(text));
	cursor_skip(items, text.flags & SIDE_TEXT_ABSENT ? sizeof(uint64_t)
							 : ALIGN_UP((uint64_t)text.size_bytes, 8));
}

/* BPF cannot fault a page in. The constants of the runtime's own file never change. */
static bool read_constant(const struct runtime_sample *sample, uint64_t addr, char *out,
			  size_t size)
{
	return addr >= sample->instance->start && addr < sample->instance->end &&
	       !process_read_memory(sample->process, addr, out, size);
}

bool side_text_append(struct buf *out, const struct runtime_sample *sample, struct cursor items,
		      uint64_t offset)
{
	struct cursor item = cursor_at(items, offset);
	char bytes[SIDE_TEXT_BYTES_MAX];
	struct side_text text;

	cursor_read(&item, &text, sizeof(text));
	if (text.tag != SIDE_TEXT_TAG || text.size_bytes > sizeof(bytes))
		return false;
	if (!(text.flags & SIDE_TEXT_ABSENT))
		cursor_read(&item, bytes, text.size_bytes);
	else if (!read_constant(sample, cursor_u64(&item), bytes, text.size_bytes))
		return false;
	if (item.failed)
		return false;
	if (text.flags & SIDE_TEXT_LACKS_START)
		buf_puts(out, SIDE_TEXT_CUT_MARK);
	buf_add(out, bytes, strnlen(bytes, text.size_bytes));
	if (text.flags & SIDE_TEXT_LACKS_END)
		buf_puts(out, SIDE_TEXT_CUT_MARK);
	return true;
}
