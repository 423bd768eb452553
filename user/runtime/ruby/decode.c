#include "runtime/ruby/decode.h"

#include "base/text/text.h"
#include "runtime/side_text.h"

#define C_METHOD_FILE "cfunc"

struct decoding {
	const struct runtime_sample *sample;
	struct cursor items;
	struct buf *text;
	struct ruby_stack *stack;
	struct buf label, owner;
	struct ruby_frame last; /* the item of the last call */
};

static bool read_text(struct decoding *decoding, uint16_t offset, struct buf *out)
{
	return side_text_append(out, decoding->sample, decoding->items,
				offset & ~RUBY_OFFSET_FLAGS);
}

/* Where a label such as "block (2 levels) in total" has its method. */
static const char *method_in(const char *label)
{
	const char *space = strrchr(label, ' ');

	return space ? space + 1 : label;
}

/* Code outside any method ends as "<main>" or "<top (required)>" does, unlike the operators. */
static bool is_method(const char *name)
{
	return !ends_with(name, ">") || strlen(name) <= strlen("<=>");
}

static bool add_function(struct decoding *decoding, const struct ruby_frame *item)
{
	const bool has_owner = item->owner != RUBY_NO_OWNER;
	const char *label, *method, *owner;

	buf_truncate(&decoding->label, 0);
	buf_truncate(&decoding->owner, 0);
	if (!read_text(decoding, item->name, &decoding->label) ||
	    (has_owner && !read_text(decoding, item->owner, &decoding->owner)))
		return false;
	label = buf_str(&decoding->label);
	owner = buf_str(&decoding->owner);
	method = item->file ? method_in(label) : label;
	buf_add(decoding->text, label, (size_t)(method - label));
	/* A class within an anonymous one has that one's address for a name: "#<Class:0x...>". */
	if (*owner && *owner != '#' && is_method(method)) {
		buf_puts(decoding->text, owner);
		buf_putc(decoding->text, item->owner & RUBY_SINGLETON ? '.' : '#');
	}
	buf_add(decoding->text, method, strlen(method) + 1);
	return true;
}

static bool add_file(struct decoding *decoding, const struct ruby_frame *item)
{
	if (!item->file)
		buf_puts(decoding->text, C_METHOD_FILE);
	else if (!read_text(decoding, item->file, decoding->text))
		return false;
	buf_putc(decoding->text, '\0');
	return true;
}

static int add_call(struct decoding *decoding, const struct ruby_frame *item)
{
	const struct ruby_process *ruby = decoding->sample->instance->data;
	const struct ruby_frame last = decoding->last;
	struct ruby_call call = { 0 };
	bool is_joined;

	if (last.tag)
		call = *vec_last(&decoding->stack->calls);
	/* From 3.4 on, a clause is one frame with the code that it belongs to, at its own line. */
	is_joined = ruby->layout.version >= 34 && last.name & RUBY_IS_HANDLER && !call.ends_run &&
		    item->file;
	if (!last.tag || item->name != last.name || item->owner != last.owner) {
		call.frame.function = (uint32_t)decoding->text->len;
		if (!add_function(decoding, item))
			return -EINVAL;
	}
	if (!last.tag || item->file != last.file) {
		call.frame.file = (uint32_t)decoding->text->len;
		if (!add_file(decoding, item))
			return -EINVAL;
	}
	if (is_joined)
		decoding->stack->calls.len--;
	else
		call.frame.line = item->file ? (uint32_t)item->place : 0;
	call.function_addr = item->file ? 0 : item->place;
	call.ends_run = item->name & RUBY_ENDS_RUN;
	decoding->last = *item;
	return vec_push(&decoding->stack->calls, call);
}

static int decode_item(struct decoding *decoding, struct cursor *items)
{
	struct cursor peek = *items;
	struct ruby_frame frame;

	switch (cursor_u16(&peek)) {
	case RUBY_CONTEXT:
		cursor_read(items, &decoding->stack->context, sizeof(decoding->stack->context));
		return 0;
	case RUBY_FRAME:
		cursor_read(items, &frame, sizeof(frame));
		return add_call(decoding, &frame);
	case SIDE_TEXT_TAG:
		side_text_skip(items);
		return 0;
	default:
		return -EINVAL;
	}
}

int ruby_decode(const struct runtime_sample *sample, struct cursor items, struct buf *text,
		struct ruby_stack *stack)
{
	struct decoding decoding = {
		.sample = sample, .items = items, .text = text, .stack = stack
	};
	int ret = 0;

	stack->context = (struct ruby_context){ 0 };
	stack->calls.len = 0;
	while (!ret && cursor_left(&items))
		ret = decode_item(&decoding, &items);
	ret = ret ?: buf_status(text) ?: buf_status(&decoding.label) ?: buf_status(&decoding.owner);
	buf_free(&decoding.label);
	buf_free(&decoding.owner);
	return ret ?: items.failed ? -EINVAL : 0;
}
