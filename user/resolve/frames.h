/*
 * From a symbol to a profile's terms. A profile stores a frame's function and inlined calls as a
 * list of lines, each naming an interned function; these calls make such lists. 0 or -ENOMEM.
 */
#pragma once

#include "profile/profile.h"
#include "symbols/namer.h"

/* Makes the list for a symbol that has frames. Linker names are demangled, and kept as well. */
int frames_add_lines(struct profile *profile, const struct symbol *symbol, bool has_linker_names,
		     uint32_t *lines);

/*
 * CAUSE_INTERPRETED for the symbol of HotSpot's or V8's interpreter, else CAUSE_NONE. Such a frame
 * keeps that name, but it stands for one of the program's functions, and so counts as unnamed.
 */
enum cause frames_cause_of(const struct symbol *symbol, enum frame_kind kind);

/* Gives a location the frames of a symbol from an ELF file or the kernel. */
int frames_name_location(struct profile *profile, uint32_t location, const struct symbol *symbol);

/* Gives it a cause, and a stand-in such as "[libfoo.so.1+0x1a2b0]" for `path` and `address`. */
int frames_stand_in(struct profile *profile, uint32_t location, const char *path, uint64_t address,
		    enum cause cause);
