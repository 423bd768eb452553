/* Protobuf messages of one type merge when they are joined, so writers append them in pieces. */
#pragma once

#include <protobuf-c/protobuf-c.h>

#include "base/container/buf.h"

static inline void protobuf_append(struct buf *out, const ProtobufCMessage *message)
{
	char *room = buf_reserve(out, protobuf_c_message_get_packed_size(message));

	if (room)
		buf_commit(out, protobuf_c_message_pack(message, (uint8_t *)room));
}
