#include "runtime/perl/decode.h"

#include "base/text/text.h"
#include "runtime/side_text.h"
#include "wire/perl_tables.h"

#define ANONYMOUS "__ANON__"
#define EVAL_FILE "eval"

struct decoding {
	const struct runtime_sample *sample;
	struct cursor items;
	struct perl_stack *stack;
	struct frame_list *list;
	struct perl_frame last; /* the item of the list's last frame */
	bool last_is_begin;
};

/* The text at an offset. It holds until `out` is used again. NULL if there is none. */
static const char *read_text(const struct decoding *decoding, uint16_t offset, struct buf *out)
{
	if (out->failed)
		buf_free(out);
	buf_truncate(out, 0);
	return offset && side_text_append(out, decoding->sample, decoding->items, offset)
		       ? buf_str(out)
		       : NULL;
}

/* Perl keeps a name in Latin-1 if it can, and otherwise in UTF-8. */
static void add_name(struct buf *out, const char *name)
{
	for (size_t left = strlen(name), size; left; name += size, left -= size) {
		uint32_t code_point;
		char bytes[4];

		size = utf8_decode(name, left, &code_point);
		buf_add(out, bytes, utf8_encode(bytes, size ? code_point : (uint8_t)*name));
		size = MAX(size, 1);
	}
}

/* Each eval of a string has a new number, which would make a new function of the same code. */
static const char *read_file(const struct decoding *decoding, uint16_t offset)
{
	const char *path = read_text(decoding, offset, &decoding->stack->file);

	return path && starts_with(path, "(eval ") ? EVAL_FILE : path;
}

static uint32_t add_string(struct buf *text, const char *string)
{
	const uint32_t offset = (uint32_t)text->len;

	buf_add(text, string, strlen(string) + 1);
	return offset;
}

static bool name_sub(struct decoding *decoding, uint16_t offset, struct runtime_frame *frame)
{
	struct cursor item = cursor_at(decoding->items, offset);
	struct buf *text = &decoding->list->text;
	const char *name, *file;
	struct perl_sub sub;

	cursor_read(&item, &sub, sizeof(sub));
	file = sub.tag == PERL_ITEM_SUB ? read_file(decoding, sub.file) : NULL;
	if (!file)
		return false;
	frame->file = add_string(text, file);
	frame->function = (uint32_t)text->len;
	if (!sub.is_lexical) {
		name = sub.package ? read_text(decoding, sub.package, &decoding->stack->name)
				   : ANONYMOUS;
		if (!name)
			return false;
		add_name(text, name);
		buf_puts(text, "::");
	}
	name = read_text(decoding, sub.name, &decoding->stack->name);
	if (!name)
		return false;
	add_name(text, name);
	if (sub.first_line && !strcmp(name, ANONYMOUS))
		buf_printf(text, "[%u]", sub.first_line);
	buf_putc(text, '\0');
	decoding->last_is_begin = !strcmp(name, "BEGIN");
	return true;
}

/* Names code that is outside any sub. */
static bool name_file(struct decoding *decoding, const struct perl_frame *item,
		      struct runtime_frame *frame)
{
	const char *file = read_file(decoding, item->file);
	struct frame_list *list = decoding->list;

	/* A BEGIN block's caller is the compiler's statement, which a nested `use` overwrites. */
	if (decoding->last_is_begin)
		frame->file = vec_last(&list->frames)->file;
	else if (file)
		frame->file = add_string(&list->text, file);
	else
		return false;
	decoding->last_is_begin = false;
	frame->function = add_string(&list->text, item->tag == PERL_ITEM_MAIN	? "<main>"
						  : item->tag == PERL_ITEM_EVAL ? "<eval>"
										: "<require>");
	return true;
}

static int add_frame(struct decoding *decoding, const struct perl_frame *item)
{
	struct frame_list *list = decoding->list;
	struct runtime_frame frame = { 0 };
	const char *file;

	if (item->tag != PERL_ITEM_CALL) {
		if (!name_file(decoding, item, &frame))
			return item->tag == PERL_ITEM_MAIN ? 0 : -EINVAL;
	} else if (decoding->last.tag == item->tag && decoding->last.sub == item->sub) {
		frame = *vec_last(&list->frames);
	} else if (!name_sub(decoding, item->sub, &frame)) {
		return -EINVAL;
	}
	if (buf_status(&list->text))
		return -ENOMEM;
	/* After a `#line`, and in the midst of a call, the statement may be in another file. */
	file = read_file(decoding, item->file);
	frame.line = file && !strcmp(file, list->text.data + frame.file) ? item->line : 0;
	decoding->stack->has_main = item->tag == PERL_ITEM_MAIN;
	decoding->last = *item;
	return vec_push(&list->frames, frame);
}

static int decode_item(struct decoding *decoding, struct cursor *items)
{
	struct cursor peek = *items;
	const uint16_t tag = cursor_u16(&peek);
	struct perl_frame item;

	switch (tag) {
	case SIDE_TEXT_TAG:
		side_text_skip(items);
		return 0;
	case PERL_ITEM_SUB:
		cursor_skip(items, sizeof(struct perl_sub));
		return 0;
	case PERL_ITEM_CALL ... PERL_ITEM_MAIN:
		cursor_read(items, &item, sizeof(item));
		return add_frame(decoding, &item);
	case PERL_ITEM_CALLED_FROM_C:
	case PERL_ITEM_CALLED_REPEATEDLY:
		cursor_skip(items, sizeof(item));
		return vec_push(&decoding->stack->entries,
				(struct perl_entry){ decoding->list->frames.len,
						     tag == PERL_ITEM_CALLED_REPEATEDLY });
	default:
		return -EINVAL;
	}
}

int perl_decode(const struct runtime_sample *sample, struct cursor items, struct perl_stack *stack,
		struct frame_list *list)
{
	struct decoding decoding = {
		.sample = sample, .items = items, .stack = stack, .list = list
	};
	int ret = 0;

	stack->entries.len = 0;
	stack->has_main = false;
	while (!ret && !stack->has_main && cursor_left(&items))
		ret = decode_item(&decoding, &items);
	return ret ?: items.failed ? -EINVAL : 0;
}

void perl_stack_free(struct perl_stack *stack)
{
	vec_free(&stack->entries);
	buf_free(&stack->name);
	buf_free(&stack->file);
}
