#include "object/build_id.h"

#include <elf.h>

#include "base/text/parse.h"
#include "base/text/text.h"

bool build_id_equal(const struct build_id *a, const struct build_id *b)
{
	return a->size && !memcmp(a, b, sizeof(*a));
}

char *build_id_format(const struct build_id *id, char text[BUILD_ID_TEXT_BYTES])
{
	text_hex(text, id->bytes, id->size);
	return text;
}

bool build_id_parse(const char *text, struct build_id *id)
{
	size_t len = strlen(text);
	struct build_id parsed = { .size = (uint8_t)(len / 2) };

	if (!len || len % 2 || len >= BUILD_ID_TEXT_BYTES)
		return false;
	for (size_t i = 0; i < parsed.size; i++) {
		const char pair[] = { text[2 * i], text[2 * i + 1], '\0' };
		uint64_t byte;

		if (!parse_hex(pair, &byte))
			return false;
		parsed.bytes[i] = (uint8_t)byte;
	}
	*id = parsed;
	return true;
}

bool build_id_from_notes(struct cursor notes, size_t align, struct build_id *id)
{
	while (cursor_left(&notes)) {
		uint32_t name_size = cursor_u32(&notes), size = cursor_u32(&notes);
		uint32_t type = cursor_u32(&notes);
		const char *name = cursor_bytes(&notes, name_size);
		const void *bytes;

		cursor_seek(&notes, ALIGN_UP(notes.pos, align));
		bytes = cursor_bytes(&notes, size);
		if (!bytes || !name)
			return false;
		if (type == NT_GNU_BUILD_ID && name_size == 4 && !memcmp(name, "GNU", 4) && size &&
		    size <= BUILD_ID_MAX_BYTES) {
			*id = (struct build_id){ .size = (uint8_t)size };
			memcpy(id->bytes, bytes, size);
			return true;
		}
		cursor_seek(&notes, ALIGN_UP(notes.pos, align));
	}
	return false;
}
