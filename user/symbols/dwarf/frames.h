/*
 * The inlined calls and source lines at an address, once its unit is known.
 *
 * The first lookup in a unit reads its lines and indexes its functions, and the first in a function
 * indexes its inlined calls. Both indexes are kept until the reader, which bounds their memory, has
 * them forgotten.
 */
#pragma once

#include "base/container/buf.h"
#include "symbols/dwarf/names.h"
#include "symbols/dwarf/reader.h"

struct dwarf_frames {
	struct dwarf_image *image;
	const struct layout *layout;

	struct dwarf_splits splits;

	struct hashmap units; /* a root's offset -> struct parsed_unit * */
	struct dwarf_names names;
	struct buf path;     /* scratch space */
	size_t parsed_bytes; /* of `units`, and of what libdw holds for the same units */
};

/*
 * `shared` is the image of dwz's file, which may be closed. The arguments must outlive it. The
 * owner fills in `splits`, and closes its package.
 */
void dwarf_frames_init(struct dwarf_frames *state, struct dwarf_image *image,
		       struct dwarf_image *shared, const struct layout *layout);

/* Frees all, and leaves it usable. It must be called when libdw's handles are closed. */
void dwarf_frames_forget(struct dwarf_frames *state);

/* As dwarf_reader_lookup(), for an address in the unit that has this root. */
int dwarf_frames_find(struct dwarf_frames *state, Dwarf_Die *root, uint64_t elf_vaddr,
		      struct dwarf_answer *answer);

/* Whether the unit is indexed already, so that a lookup in it needs little new memory. */
bool dwarf_frames_has_unit(const struct dwarf_frames *state, Dwarf_Die *unit);

/* About how much memory it holds, with what libdw holds for the same units. */
size_t dwarf_frames_bytes(const struct dwarf_frames *state);
