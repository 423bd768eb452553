#include "runtime/frames.h"

static uint32_t add_string(struct buf *text, const char *string)
{
	const uint32_t offset = (uint32_t)text->len;

	buf_puts(text, string);
	buf_putc(text, '\0');
	return offset;
}

int frame_list_add(struct frame_list *list, const char *function, const char *file, uint32_t line)
{
	struct runtime_frame frame = { .line = line };

	frame.function = add_string(&list->text, function);
	frame.file = add_string(&list->text, file);
	return buf_status(&list->text) ?: vec_push(&list->frames, frame);
}

int frame_list_fold(struct frame_list *list)
{
	return vec_push(&list->frames, (struct runtime_frame){ .is_folded = true });
}

void frame_list_free(struct frame_list *list)
{
	vec_free(&list->frames);
	vec_free(&list->anchors);
	buf_free(&list->text);
	*list = (struct frame_list){ 0 };
}
