/*
 * The names that one file's frames got in earlier profiles. Most frames of an interval were in one
 * before it, and these spare them the symbol table, DWARF and the demangler.
 *
 * Addresses with the same answer share it, as all of one function do where there are no lines.
 * The owner bounds the size (shelf.h). Zeroed is empty.
 */
#pragma once

#include "base/container/offset_table.h"
#include "profile/profile.h"

struct known_names {
	struct offset_table answer_ids; /* by offset in the file */
	struct strtab answers, strings;
};

/* The answer that was last copied into a profile. Start zeroed for each profile. */
struct copied_answer {
	uint32_t id, lines;
};

/* Names a location. 0, -ENOENT if its offset is not known, or -ENOMEM. */
int known_names_apply(const struct known_names *known, struct profile *profile, uint32_t location,
		      struct copied_answer *last);

/* Remembers the lines and the cause that a location has. A failure costs only a later lookup. */
void known_names_add(struct known_names *known, const struct profile *profile, uint32_t location);

size_t known_names_bytes(const struct known_names *known);

/* Leaves it empty and usable. */
void known_names_free(struct known_names *known);
