#include "symbols/dwarf/definitions.h"

#include <dwarf.h>

#include "symbols/dwarf/tree.h"

#define NO_CODE 0

struct collector {
	struct dwarf_definitions *definitions;
	struct dwarf_names *names;
	const struct layout *layout;
};

void dwarf_definitions_init(struct dwarf_definitions *definitions)
{
	definitions->found = definitions->units = HASHMAP_INIT(uint64_t, bool);
}

void dwarf_definitions_free(struct dwarf_definitions *definitions)
{
	hashmap_free(&definitions->found);
	hashmap_free(&definitions->units);
}

/* Compilers add suffixes such as ".isra.0" to symbols alone. */
static uint64_t key_of(const char *name, uint64_t start)
{
	return hash_bytes(name, strcspn(name, ".@")) ^ start;
}

static int collect(Dwarf_Die *entry, uint32_t depth UNUSED, void *ctx)
{
	const struct collector *collector = ctx;
	Dwarf_Addr base, start, end;
	const char *name;
	int ret;

	if (dwarf_tag(entry) != DW_TAG_subprogram)
		return dwarf_tag(entry) == DW_TAG_namespace ? WALK_ENTER : WALK_SKIP;
	if (dwarf_hasattr(entry, DW_AT_declaration) || dwarf_hasattr(entry, DW_AT_inline))
		return WALK_SKIP;
	if (dwarf_ranges(entry, 0, &base, &start, &end) <= 0 ||
	    !layout_find(collector->layout, start))
		start = NO_CODE;
	ret = dwarf_names_get(collector->names, entry, false, &name);
	if (ret)
		return ret == -ENOMEM ? ret : WALK_SKIP;
	return hashmap_put(&collector->definitions->found, &(uint64_t){ key_of(name, start) }, NULL)
		       ? WALK_SKIP
		       : -ENOMEM;
}

int dwarf_definitions_add(struct dwarf_definitions *definitions, struct dwarf_names *names,
			  const struct layout *layout, Dwarf_Die *unit)
{
	struct collector collector = { definitions, names, layout };
	bool is_new;

	if (!hashmap_put(&definitions->units, &(uint64_t){ dwarf_dieoffset(unit) }, &is_new))
		return -ENOMEM;
	/* An assembler gives every symbol an entry. */
	if (!is_new || dwarf_srclang(unit) == DW_LANG_Mips_Assembler)
		return 0;
	return dwarf_tree_walk(unit, collect, &collector);
}

bool dwarf_definitions_has(const struct dwarf_definitions *definitions, const char *symbol,
			   uint64_t start)
{
	return hashmap_get(&definitions->found, &(uint64_t){ key_of(symbol, start) }) ||
	       hashmap_get(&definitions->found, &(uint64_t){ key_of(symbol, NO_CODE) });
}
