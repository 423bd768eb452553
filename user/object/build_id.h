/*
 * A build ID: the bytes, written by the linker into an ELF note, that tell one build of a file from
 * any other. A binary and its debug file have the same. Recordings, the cache and debuginfod all
 * identify files by it, since a path says nothing about which build lay there.
 */
#pragma once

#include "base/io/cursor.h"

#define BUILD_ID_MAX_BYTES 63
#define BUILD_ID_TEXT_BYTES (2 * BUILD_ID_MAX_BYTES + 1)

/* Unused bytes are zero, so it serves as a key. */
struct build_id {
	uint8_t size; /* 0 if there is none */
	uint8_t bytes[BUILD_ID_MAX_BYTES];
};

/* False if either is missing. */
bool build_id_equal(const struct build_id *a, const struct build_id *b);

/* Lower-case hex. Returns `text`. */
char *build_id_format(const struct build_id *id, char text[BUILD_ID_TEXT_BYTES]);
bool build_id_parse(const char *text, struct build_id *id);

/*
 * Finds the GNU build ID among ELF notes that are aligned to `align` bytes (4 or 8), such as a
 * PT_NOTE segment or /sys/kernel/notes.
 */
bool build_id_from_notes(struct cursor notes, size_t align, struct build_id *id);
