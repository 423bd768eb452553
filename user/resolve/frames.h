/* Puts what a symbolizer found into a profile's terms. */
#pragma once

#include "profile/profile.h"
#include "symbols/elf/symbols.h"

/* Gives the location a named symbol's frames, demangled. 0 or -ENOMEM. */
int frames_name_location(struct profile *profile, uint32_t location, const struct symbol *symbol);

/* Gives it a cause, and a stand-in such as "[libfoo.so.1+0x1a2b0]" for `path` and `address`. */
int frames_stand_in(struct profile *profile, uint32_t location, const char *path, uint64_t address,
		    enum cause cause);
