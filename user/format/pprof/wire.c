#include "format/pprof/wire.h"

#include <errno.h>

int wire_next(struct cursor *message, struct wire_field *field)
{
	struct cursor start = *message;
	uint64_t tag;

	if (!cursor_left(message))
		return 0;
	tag = cursor_uleb(message);
	*field = (struct wire_field){ .number = tag >> 3, .type = tag & 7 };
	if (field->type == WIRE_VARINT)
		cursor_uleb(message);
	else if (field->type == WIRE_BYTES)
		field->content = cursor_take(message, cursor_uleb(message));
	else if (field->type == WIRE_64_BITS || field->type == WIRE_32_BITS)
		cursor_skip(message, field->type == WIRE_64_BITS ? 8 : 4);
	else
		return -EBADMSG;
	if (message->failed)
		return -ENODATA;
	field->whole = cursor_take(&start, message->pos - start.pos);
	return field->number ? 1 : -EBADMSG;
}
