/*
 * The names of DWARF's functions and inlined calls, each worked out once.
 *
 * An entry seldom has its own name. It refers to an abstract origin or a declaration, perhaps in
 * another unit or in dwz's shared file, and a C++ name may need the scopes around that as well.
 * The names are kept until dwarf_names_free(), which must be called when libdw's handle is closed.
 */
#pragma once

#include <elfutils/libdw.h>

#include "base/container/hashmap.h"
#include "base/container/strtab.h"
#include "symbols/dwarf/split.h"

struct dwarf_names {
	struct dwarf_image *images[2];	 /* what libdw reads; the second, dwz's, may be closed */
	const struct dwarf_split *split; /* the split unit that is being read, or NULL */
	struct hashmap by_entry;	 /* an entry's address in memory -> number in `texts` */
	struct strtab texts;
};

void dwarf_names_init(struct dwarf_names *names, struct dwarf_image *image,
		      struct dwarf_image *shared);
void dwarf_names_free(struct dwarf_names *names);

/* An attribute's text, or NULL. libdw does not check that a string ends within the file. */
const char *dwarf_names_text(const struct dwarf_names *names, Dwarf_Attribute *attribute);

/*
 * The name of a function or an inlined call: mangled if DWARF has that, else plain, and with the
 * scopes around it if `is_scoped`. It lasts as long as `names`. 0, -EINVAL if none, or -ENOMEM.
 */
int dwarf_names_get(struct dwarf_names *names, Dwarf_Die *entry, bool is_scoped, const char **name);
