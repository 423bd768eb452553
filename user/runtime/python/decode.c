#include "runtime/python/decode.h"

#include "base/container/hashmap.h"
#include "base/text/text.h"
#include "runtime/placement.h"
#include "runtime/python/lines.h"
#include "runtime/side_text.h"

/* What one sample may spend on the line tables that it does not hold itself. */
#define LINE_BUDGET_BYTES MIB

struct decoding {
	struct python_decoder *decoder;
	const struct runtime_sample *sample;
	struct frame_list *list;
	struct cursor part;
	struct python_frame last; /* the item of the list's last frame */
	size_t line_bytes;
};

void python_decoder_init(struct python_decoder *decoder)
{
	line_cache_init(&decoder->lines);
}

void python_decoder_free(struct python_decoder *decoder)
{
	cache_free(&decoder->lines);
}

/* The bytes of the text at `offset`. Failed if they cannot be had. */
static struct cursor open_text(struct decoding *decoding, uint16_t offset, enum python_tag tag,
			       struct python_text *text)
{
	const struct runtime_instance *instance = decoding->sample->instance;
	struct cursor item = cursor_at(decoding->part, offset);

	cursor_read(&item, text, sizeof(*text));
	/* BPF cannot fault a page in. Objects in the interpreter's own file never change. */
	if (!text->char_bytes && text->addr >= instance->start && text->addr < instance->end) {
		item = python_live_text(&decoding->decoder->live, decoding->sample, text->addr,
					tag);
		cursor_read(&item, text, sizeof(*text));
	}
	if (!text->char_bytes || text->char_bytes > sizeof(uint32_t) || text->tag < PYTHON_NAME ||
	    text->tag > PYTHON_LINES || (text->tag == PYTHON_LINES) != (tag == PYTHON_LINES))
		return (struct cursor){ .failed = true };
	return cursor_take(&item, text->size_bytes);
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
			size += utf8_encode(room + size, code);
	}
	buf_commit(out, size);
}

const char *python_decode_string(struct python_decoder *decoder,
				 const struct runtime_sample *sample, uint64_t addr,
				 struct buf *out)
{
	struct cursor item = python_live_text(&decoder->live, sample, addr, PYTHON_NAME);
	struct python_text text;

	cursor_read(&item, &text, sizeof(text));
	if (!text.char_bytes)
		return NULL;
	buf_truncate(out, 0);
	add_characters(out, cursor_take(&item, text.size_bytes), text.char_bytes);
	return buf_status(out) ? NULL : buf_str(out);
}

static int add_string(struct decoding *decoding, uint16_t offset, enum python_tag tag, uint32_t *at)
{
	struct buf *out = &decoding->list->text;
	struct python_text text;
	const struct cursor chars = open_text(decoding, offset, tag, &text);
	const bool is_cut = text.size_bytes < text.full_bytes;

	if (chars.failed)
		return -EINVAL;
	*at = (uint32_t)out->len;
	if (is_cut && text.tag == PYTHON_FILE)
		buf_puts(out, SIDE_TEXT_CUT_MARK);
	add_characters(out, chars, text.char_bytes);
	if (is_cut && text.tag != PYTHON_FILE)
		buf_puts(out, SIDE_TEXT_CUT_MARK);
	buf_putc(out, '\0');
	return buf_status(out);
}

static uint64_t hash_string(const struct buf *text, uint32_t at)
{
	return hash_bytes(text->data + at, strlen(text->data + at));
}

static bool find_line(struct decoding *decoding, const struct python_frame *item,
		      struct runtime_frame *frame)
{
	const struct python_layout *layout = &python_image_of(decoding->sample)->process.layout;
	const struct buf *names = &decoding->list->text;
	struct python_text text;
	struct cursor table = open_text(decoding, item->lines, PYTHON_LINES, &text);
	const void *start = table.failed ? NULL : table.data;
	uint64_t owner;
	bool is_found;

	if (python_find_line(layout->minor, &table, text.size_bytes == text.full_bytes, item,
			     &frame->line))
		return true;
	if (!start || decoding->line_bytes > LINE_BUDGET_BYTES)
		return false;
	owner = hash_string(names, frame->function) + 3 * hash_string(names, frame->file) +
		(uint32_t)item->first_line;
	table = line_cache_get(&decoding->decoder->lines, decoding->sample->process, &text, start,
			       layout->object_bytes, owner);
	is_found = python_find_line(layout->minor, &table, true, item, &frame->line);
	decoding->line_bytes += MIN(text.full_bytes, LINE_TABLE_BYTES_MAX);
	return is_found;
}

static int add_frame(struct decoding *decoding, const struct python_frame *item)
{
	struct frame_list *list = decoding->list;
	const bool is_first = !list->frames.len;
	struct runtime_frame frame =
		is_first ? (struct runtime_frame){ 0 } : *vec_last(&list->frames);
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
		list->lacks_line = true;
	}
	decoding->last = *item;
	return vec_push(&list->frames, frame);
}

/* The mark goes under the interpreter's innermost frame, which has called the C library. */
static void mark_gil_wait(const struct runtime_sample *sample, struct frame_list *list)
{
	size_t index = 0;

	while (index < sample->native->count && placement_role(sample, index) == ROLE_FOREIGN)
		index++;
	if (index && index < sample->native->count)
		frame_list_mark(list, RUNTIME_MARK_GIL_WAIT, index);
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
	case PYTHON_ANCHOR:
		return vec_push(&decoding->list->anchors,
				(struct frame_anchor){ cursor_u64(items) >> PYTHON_ANCHOR_SHIFT,
						       decoding->list->frames.len });
	case PYTHON_NAME:
	case PYTHON_FILE:
	case PYTHON_LINES:
		cursor_read(items, &text, sizeof(text));
		cursor_skip(items, ALIGN_UP((size_t)text.size_bytes, 8));
		return 0;
	case PYTHON_THREAD:
		cursor_read(items, &decoding->decoder->thread, sizeof(decoding->decoder->thread));
		return 0;
	case PYTHON_GIL_WAIT:
		cursor_skip(items, sizeof(uint64_t));
		mark_gil_wait(decoding->sample, decoding->list);
		return 0;
	default:
		return -EINVAL;
	}
}

/* greenlet starts each of its stacks with a cframe of its own, which gives an anchor outside
 * Python. */
static bool ends_with_foreign_anchor(const struct runtime_sample *sample,
				     const struct frame_list *list)
{
	const size_t index =
		placement_find(sample->native, 0, vec_last(&list->anchors)->stack_addr);

	if (index < sample->native->count)
		return placement_role(sample, index) == ROLE_FOREIGN;
	return placement_find(sample->native, 0, list->anchors.items[0].stack_addr) != 0;
}

/* Removes the leaf anchor, and moves each run of frames one anchor towards the root. */
static void drop_leaf_anchor(struct frame_list *list)
{
	for (size_t i = list->anchors.len - 1; i; i--)
		list->anchors.items[i].frames_end = list->anchors.items[i - 1].frames_end;
	vec_remove(&list->anchors, 0, 1);
}

/* Removes the leaf frame, and moves each run of frames one anchor towards the leaf. */
static void drop_leaf_frame(struct frame_list *list)
{
	struct frame_anchor *anchors = list->anchors.items;
	const size_t count = list->anchors.len;

	for (size_t i = 0; i < count; i++)
		anchors[i].frames_end =
			(i + 1 < count ? anchors[i + 1].frames_end : list->frames.len) - 1;
	vec_remove(&list->frames, 0, 1);
}

/*
 * In 3.10 frames and cframes are two lists, which a call or a return changes one after the other.
 * The walk pairs them from the leaf, so if either leaf lacks its partner, one is left at the root.
 */
static int pair_from_root(const struct runtime_sample *sample, struct frame_list *list)
{
	const size_t count = list->anchors.len;
	const size_t anchored = count ? list->anchors.items[count - 1].frames_end : 0;
	const size_t anchored_before = count > 1 ? list->anchors.items[count - 2].frames_end : 0;

	if (anchored + 1 < list->frames.len)
		return -EINVAL;
	if (anchored < list->frames.len)
		drop_leaf_frame(list);
	else if (count && anchored == anchored_before && ends_with_foreign_anchor(sample, list))
		list->anchors.len--;
	else if (count && anchored == anchored_before)
		drop_leaf_anchor(list);
	return 0;
}

/* A call of the evaluation function that has no frame is at most this far from the leaf. */
#define FRAMELESS_DEPTH_MAX 1

/*
 * Before 3.10 only their order pairs frames with calls of the evaluation function. A call links its
 * frame in after it has begun, and unlinks it before it returns. Calls can be left over at the root
 * too, beneath a greenlet.
 */
static int skip_frameless_call(const struct runtime_sample *sample, struct frame_list *list)
{
	const size_t first = placement_find_evaluator(sample, 0);
	size_t calls = 0;

	for (size_t i = first; i < sample->native->count; i++)
		calls += placement_role(sample, i) == ROLE_EVALUATOR;
	if (calls != list->anchors.len + 1 || first > FRAMELESS_DEPTH_MAX)
		return 0;
	if (vec_splice(&list->anchors, 0, 0, 1))
		return -ENOMEM;
	list->anchors.items[0] = (struct frame_anchor){ 0 };
	return 0;
}

int python_decode(struct python_decoder *decoder, const struct runtime_sample *sample,
		  struct cursor part, enum side_stack_end end, struct frame_list *list)
{
	struct decoding decoding = {
		.decoder = decoder, .sample = sample, .list = list, .part = part
	};
	const unsigned int minor = python_image_of(sample)->process.layout.minor;
	int ret = 0;

	decoder->thread = (struct python_thread){ 0 };
	while (!ret && cursor_left(&part))
		ret = decode_item(&decoding, &part);
	if (ret || part.failed)
		return ret ?: -EINVAL;
	if (minor > 10 || end != SIDE_STACK_WHOLE)
		return 0;
	return minor == 10 ? pair_from_root(sample, list) : skip_frameless_call(sample, list);
}
