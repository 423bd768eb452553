/*
 * The outermost fields of a protobuf message, one at a time. protobuf-c unpacks a message into
 * structs of many times its size, so it is given a large one in these pieces.
 */
#pragma once

#include "base/io/cursor.h"

enum wire_type {
	WIRE_VARINT = 0,
	WIRE_64_BITS = 1,
	WIRE_BYTES = 2,
	WIRE_32_BITS = 5
};

struct wire_field {
	uint64_t number;
	enum wire_type type;
	struct cursor whole;   /* with its tag */
	struct cursor content; /* of WIRE_BYTES */
};

/* 1 and the next field; 0 at the end; -ENODATA if it is cut off; -EBADMSG if it is no field. */
int wire_next(struct cursor *message, struct wire_field *field);
