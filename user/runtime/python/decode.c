#include "runtime/python/decode.h"

#include "runtime/placement.h"
#include "runtime/python/lines.h"

#define CUT_MARK "..."
#define REPLACEMENT_CHARACTER 0xfffd
/* What one sample may spend on the line tables that it does not hold itself. */
#define LINE_BUDGET_BYTES MIB

struct decoding {
	struct python_decoder *decoder;
	const struct interp_subject *subject;
	struct interp_draft *draft;
	struct cursor part;
	struct python_frame last; /* the item of the draft's last frame */
	size_t line_bytes;
};

void python_decoder_init(struct python_decoder *decoder)
{
	line_cache_init(&decoder->lines);
}

void python_decoder_free(struct python_decoder *decoder)
{
	line_cache_free(&decoder->lines);
}

/* The bytes of the text at `offset`. Failed if they cannot be had. */
static struct cursor open_text(struct decoding *decoding, uint16_t offset, enum python_tag tag,
			       struct python_text *text)
{
	const struct interp_image *image = decoding->subject->image;
	struct cursor item = cursor_at(decoding->part, offset);

	cursor_read(&item, text, sizeof(*text));
	/* BPF cannot fault a page in. Objects in the interpreter's own file never change. */
	if (!text->char_bytes && text->addr >= image->start && text->addr < image->end) {
		item = python_live_text(&decoding->decoder->live, decoding->subject, text->addr,
					tag);
		cursor_read(&item, text, sizeof(*text));
	}
	if (!text->char_bytes || text->char_bytes > sizeof(uint32_t) || text->tag < PYTHON_NAME ||
	    (text->tag == PYTHON_LINES) != (tag == PYTHON_LINES))
		return (struct cursor){ .failed = true };
	return cursor_take(&item, text->size_bytes);
}

/* Returns how many bytes it wrote: at most four. */
static size_t encode_utf8(char *out, uint64_t code)
{
	static const unsigned char leads[] = { 0, 0, 0xc0, 0xe0, 0xf0 };
	size_t size;

	if (!code || code > 0x10ffff || (code >= 0xd800 && code <= 0xdfff))
		code = REPLACEMENT_CHARACTER;
	size = code < 0x80 ? 1 : code < 0x800 ? 2 : code < 0x10000 ? 3 : 4;
	for (size_t i = size - 1; i; i--, code >>= 6)
		out[i] = (char)(0x80 | (code & 0x3f));
	out[0] = (char)(leads[size] | code);
	return size;
}

static void add_characters(struct buf *out, struct cursor chars, size_t char_bytes)
{
	char *room = buf_reserve(out, 4 * cursor_left(&chars));
	size_t size = 0;

	if (!room)
		return;
	while (cursor_left(&chars) >= char_bytes) {
		const uint64_t code =
			char_bytes == 1 ? cursor_u8(&chars) : cursor_uint(&chars, char_bytes);

		if (code - 1 < 0x7f)
			room[size++] = (char)code;
		else
			size += encode_utf8(room + size, code);
	}
	buf_commit(out, size);
}

static int add_string(struct decoding *decoding, uint16_t offset, enum python_tag tag, uint32_t *at)
{
	struct buf *out = &decoding->draft->text;
	struct python_text text;
	const struct cursor chars = open_text(decoding, offset, tag, &text);
	const bool is_cut = text.size_bytes < text.full_bytes;

	if (chars.failed)
		return -EINVAL;
	*at = (uint32_t)out->len;
	if (is_cut && text.tag == PYTHON_FILE)
		buf_puts(out, CUT_MARK);
	add_characters(out, chars, text.char_bytes);
	if (is_cut && text.tag != PYTHON_FILE)
		buf_puts(out, CUT_MARK);
	buf_putc(out, '\0');
	return buf_status(out);
}

static uint64_t hash_string(const struct buf *text, uint32_t at)
{
	return hash_bytes(text->data + at, strlen(text->data + at));
}

static bool find_line(struct decoding *decoding, const struct python_frame *item,
		      struct interp_frame *frame)
{
	const unsigned int minor = decoding->subject->image->layout.python.minor;
	const struct buf *names = &decoding->draft->text;
	struct python_text text;
	struct cursor table = open_text(decoding, item->lines, PYTHON_LINES, &text);
	const void *start = table.failed ? NULL : table.data;
	uint64_t owner;
	bool is_found;

	if (python_find_line(minor, &table, item, &frame->line))
		return true;
	if (!start || decoding->line_bytes > LINE_BUDGET_BYTES)
		return false;
	owner = hash_string(names, frame->function) + 3 * hash_string(names, frame->file) +
		(uint32_t)item->first_line;
	table = line_cache_get(&decoding->decoder->lines, decoding->subject->process, &text, start,
			       owner);
	is_found = python_find_line(minor, &table, item, &frame->line);
	decoding->line_bytes += MIN(text.full_bytes, LINE_TABLE_BYTES_MAX);
	return is_found;
}

static int add_frame(struct decoding *decoding, const struct python_frame *item)
{
	struct interp_draft *draft = decoding->draft;
	const bool is_first = !draft->frames.len;
	struct interp_frame frame =
		is_first ? (struct interp_frame){ 0 } : *vec_last(&draft->frames);
	int ret = 0;

	if (is_first || item->name != decoding->last.name)
		ret = add_string(decoding, item->name, PYTHON_NAME, &frame.function);
	if (!ret && (is_first || item->file != decoding->last.file))
		ret = add_string(decoding, item->file, PYTHON_FILE, &frame.file);
	if (ret)
		return ret;
	if ((is_first || memcmp(item, &decoding->last, sizeof(*item)) != 0) &&
	    !find_line(decoding, item, &frame)) {
		frame.line = 0;
		draft->lacks_line = true;
	}
	decoding->last = *item;
	return vec_push(&draft->frames, frame);
}

static int decode_item(struct decoding *decoding, struct cursor *items)
{
	struct cursor peek = *items;
	struct python_frame frame;
	struct python_text text;

	switch (cursor_u16(&peek)) {
	case PYTHON_FRAME:
		cursor_read(items, &frame, sizeof(frame));
		return add_frame(decoding, &frame);
	case PYTHON_PLACE:
		return vec_push(&decoding->draft->places,
				(struct interp_place){ cursor_u64(items) >> PYTHON_PLACE_SHIFT,
						       decoding->draft->frames.len });
	case PYTHON_NAME:
	case PYTHON_FILE:
	case PYTHON_LINES:
		cursor_read(items, &text, sizeof(text));
		cursor_skip(items, ALIGN_UP((size_t)text.size_bytes, 8));
		return 0;
	default:
		return -EINVAL;
	}
}

/* greenlet starts each of its stacks with a place of its own. */
static bool ends_with_foreign_place(const struct interp_subject *subject,
				    const struct interp_draft *draft)
{
	const size_t index =
		placement_find(subject->native, 0, vec_last(&draft->places)->stack_addr);

	if (index < subject->native->count)
		return !placement_is_own(subject, index);
	return placement_find(subject->native, 0, draft->places.items[0].stack_addr) != 0;
}

/* The frames of each place go to the next, whose own go to the one after it. */
static void drop_leaf_place(struct interp_draft *draft)
{
	for (size_t i = draft->places.len - 1; i; i--)
		draft->places.items[i].frames_end = draft->places.items[i - 1].frames_end;
	vec_remove(&draft->places, 0, 1);
}

/* Each place gets the frames of the next, and the last gets the frame that had none. */
static void drop_leaf_frame(struct interp_draft *draft)
{
	struct interp_place *places = draft->places.items;
	const size_t count = draft->places.len;

	for (size_t i = 0; i < count; i++)
		places[i].frames_end =
			(i + 1 < count ? places[i + 1].frames_end : draft->frames.len) - 1;
	vec_remove(&draft->frames, 0, 1);
}

/*
 * In 3.10 frames and places are two lists, which a call or a return changes one after the other.
 * The walk pairs them from the leaf, so if either leaf lacks its partner, one is left at the root.
 */
static int pair_from_root(const struct interp_subject *subject, struct interp_draft *draft)
{
	const size_t count = draft->places.len;
	const size_t placed = count ? draft->places.items[count - 1].frames_end : 0;
	const size_t placed_before = count > 1 ? draft->places.items[count - 2].frames_end : 0;

	if (placed + 1 < draft->frames.len)
		return -EINVAL;
	if (placed < draft->frames.len)
		drop_leaf_frame(draft);
	else if (count && placed == placed_before && ends_with_foreign_place(subject, draft))
		draft->places.len--;
	else if (count && placed == placed_before)
		drop_leaf_place(draft);
	return 0;
}

int python_decode(struct python_decoder *decoder, const struct interp_subject *subject,
		  struct cursor part, enum interp_end end, struct interp_draft *draft)
{
	struct decoding decoding = {
		.decoder = decoder, .subject = subject, .draft = draft, .part = part
	};
	int ret = 0;

	while (!ret && cursor_left(&part))
		ret = decode_item(&decoding, &part);
	if (ret || part.failed)
		return ret ?: -EINVAL;
	if (subject->image->layout.python.minor == 10 && end == INTERP_WHOLE)
		return pair_from_root(subject, draft);
	return 0;
}
