#include "runtime/php/decode.h"

#include "runtime/side_text.h"

#define TOP_LEVEL_NAME "{main}"
#define CLOSURE_PREFIX "{closure"

struct decoding {
	const struct runtime_sample *sample;
	struct cursor items;
	struct frame_list *list;
	php_entries *entries;
	enum php_call_kind last_kind;
	size_t delegating_start; /* the index of the first frame of a run of PHP_CALL_DELEGATING */
};

/* A text: at an offset in the side stack, or else a string in the process. Zeroed, it is none. */
struct text {
	uint16_t offset;
	uint64_t addr;
};

static bool read_word(const struct decoding *decoding, uint64_t addr, uint64_t *word)
{
	return !process_read_memory(decoding->sample->process, addr, word, sizeof(*word));
}

/* Any other string may have been freed since the sample, and its place given to another. */
static bool append_permanent(const struct decoding *decoding, uint64_t addr, bool keeps_end)
{
	struct buf *out = &decoding->list->text;
	char bytes[SIDE_TEXT_BYTES_MAX];
	uint64_t head, length, size;

	if (!read_word(decoding, addr, &head) ||
	    !(head >> 8 * PHP_STRING_FLAGS & PHP_STRING_IS_PERMANENT) ||
	    !read_word(decoding, addr + PHP_STRING_LENGTH, &length))
		return false;
	size = MIN(length, sizeof(bytes));
	if (process_read_memory(decoding->sample->process,
				addr + PHP_STRING_DATA + (keeps_end ? length - size : 0), bytes,
				size))
		return false;
	buf_puts(out, size < length && keeps_end ? SIDE_TEXT_CUT_MARK : "");
	buf_add(out, bytes, strnlen(bytes, size));
	buf_puts(out, size < length && !keeps_end ? SIDE_TEXT_CUT_MARK : "");
	return true;
}

static bool append_text(const struct decoding *decoding, struct text text, bool keeps_end)
{
	struct cursor item = cursor_at(decoding->items, text.offset);
	const uint64_t word = cursor_u64(&item);
	uint64_t addr = word >> PHP_TAG_BITS;

	if (!text.offset)
		return !text.addr || append_permanent(decoding, text.addr, keeps_end);
	switch ((uint16_t)word) {
	case PHP_ABSENT_CLASS:
		return read_word(decoding, addr + PHP_CLASS_NAME, &addr) &&
		       append_permanent(decoding, addr, keeps_end);
	case PHP_ABSENT_STRING:
		return append_permanent(decoding, addr, keeps_end);
	default:
		return side_text_append(&decoding->list->text, decoding->sample, decoding->items,
					text.offset);
	}
}

static bool is_present(struct text text)
{
	return text.offset || text.addr;
}

/* Before 8.4 all closures have one name, and from then on one with a whole path in it. */
static bool append_name(const struct decoding *decoding, struct text name, uint32_t first_line)
{
	struct buf *out = &decoding->list->text;
	const size_t start = out->len;

	if (!append_text(decoding, name, false))
		return false;
	if (out->len > start &&
	    memmem(out->data + start, out->len - start, CLOSURE_PREFIX, strlen(CLOSURE_PREFIX))) {
		buf_truncate(out, start);
		buf_printf(out, CLOSURE_PREFIX ":%u}", first_line);
	}
	return true;
}

static int add_frame(struct decoding *decoding, struct text name, struct text class_name,
		     struct text file, const struct php_call *call)
{
	struct frame_list *list = decoding->list;
	struct buf *out = &list->text;
	struct runtime_frame frame = { .function = (uint32_t)out->len, .line = call->line };
	size_t index = list->frames.len;

	/* A file that a method includes has that method's class. */
	if (!is_present(name)) {
		buf_puts(out, TOP_LEVEL_NAME);
	} else {
		if (!append_text(decoding, class_name, false))
			return -EINVAL;
		buf_puts(out, is_present(class_name) ? "::" : "");
		if (!append_name(decoding, name, call->first_line))
			return -EINVAL;
	}
	buf_putc(out, '\0');
	frame.file = (uint32_t)out->len;
	if (!append_text(decoding, file, true))
		return -EINVAL;
	buf_putc(out, '\0');
	if (call->kind == PHP_CALL_DELEGATING) {
		if (decoding->last_kind != PHP_CALL_DELEGATING)
			decoding->delegating_start = index;
		index = decoding->delegating_start;
	}
	decoding->last_kind = call->kind;
	if (buf_status(out) || vec_splice(&list->frames, index, 0, 1))
		return -ENOMEM;
	list->frames.items[index] = frame;
	return 0;
}

static int add_absent_function(struct decoding *decoding, uint64_t addr)
{
	const size_t file_word = php_image_of(decoding->sample)->process.layout.function_file / 8;
	uint64_t words[PHP_FUNCTION_BYTES_MAX / 8], class_name = 0;

	if (process_read_memory(decoding->sample->process, addr, words, sizeof(words)) ||
	    (uint8_t)words[0] != PHP_TYPE_USER || !words[file_word] ||
	    (words[PHP_FUNCTION_CLASS / 8] &&
	     !read_word(decoding, words[PHP_FUNCTION_CLASS / 8] + PHP_CLASS_NAME, &class_name)))
		return -EINVAL;
	return add_frame(decoding, (struct text){ .addr = words[PHP_FUNCTION_NAME / 8] },
			 (struct text){ .addr = class_name },
			 (struct text){ .addr = words[file_word] },
			 &(struct php_call){ .first_line = (uint32_t)words[file_word + 1] });
}

/* Compiled code notes its instruction only before a call, so the leaf's may be long over. */
static bool is_leaf_compiled(const struct runtime_sample *sample)
{
	const struct unwind_result *native = sample->native;

	for (size_t i = 0; i < native->count; i++) {
		const struct unwind_frame *frame = &native->frames[i];

		if (frame->mapping && php_is_jit_buffer(frame->mapping))
			return true;
		if (code_parts_hold(&php_image_of(sample)->evaluator,
				    frame->runtime_addr - sample->instance->bias))
			break;
	}
	return false;
}

static int add_call(struct decoding *decoding, struct cursor *items)
{
	struct php_call call;

	cursor_read(items, &call, sizeof(call));
	if (call.kind == PHP_CALL_FRAMELESS && !decoding->list->frames.len &&
	    is_leaf_compiled(decoding->sample))
		return 0;
	return add_frame(decoding, (struct text){ .offset = call.name },
			 (struct text){ .offset = call.class_name },
			 (struct text){ .offset = call.file }, &call);
}

static int add_entry(struct decoding *decoding, enum php_entry_kind kind, uint64_t result_addr)
{
	return vec_push(decoding->entries,
			(struct php_entry){ kind, decoding->list->frames.len, result_addr });
}

static int decode_word(struct decoding *decoding, uint64_t word)
{
	const uint64_t addr = word >> PHP_TAG_BITS;

	switch ((uint16_t)word) {
	case PHP_ENTRY:
		return add_entry(decoding,
				 decoding->last_kind == PHP_CALL_BUILT_IN ? PHP_ENTERS_BUILT_IN
									  : PHP_ENTERS_USER,
				 addr);
	case PHP_FIBER:
		return add_entry(decoding, PHP_ENTERS_FIBER, 0);
	case PHP_ABSENT_FUNCTION:
		return add_absent_function(decoding, addr);
	case PHP_ABSENT_STRING:
	case PHP_ABSENT_CLASS:
		return 0;
	default:
		return -EINVAL;
	}
}

int php_decode(const struct runtime_sample *sample, struct cursor items, struct frame_list *list,
	       php_entries *entries)
{
	struct decoding decoding = {
		.sample = sample, .items = items, .list = list, .entries = entries
	};
	int ret = 0;

	entries->len = 0;
	while (!ret && cursor_left(&items)) {
		struct cursor peek = items;
		const uint16_t tag = cursor_u16(&peek);

		if (tag == SIDE_TEXT_TAG)
			side_text_skip(&items);
		else if (tag == PHP_CALL)
			ret = add_call(&decoding, &items);
		else
			ret = decode_word(&decoding, cursor_u64(&items));
	}
	return ret ?: items.failed ? -EINVAL : 0;
}
