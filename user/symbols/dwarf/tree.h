/*
 * Walks over DWARF's tree of entries, and collects their address ranges, within fixed limits.
 *
 * dwarf_tree_walk() shows each entry below a root to a visitor, which typically adds the entry's
 * ranges to a list of spans. Once sorted, that list maps an address back to the entry.
 */
#pragma once

#include <elfutils/libdw.h>

#include "symbols/dwarf/split.h"

#define DWARF_DEPTH_MAX 512

enum {
	WALK_SKIP,
	WALK_ENTER
};

/* Returns WALK_ENTER to be shown the entry's children too, WALK_SKIP, or -errno to stop. */
typedef int dwarf_visit_fn(Dwarf_Die *entry, uint32_t depth, void *ctx);

/* Visits what lies below `root`, parents first. 0, -EINVAL if damaged, or the visitor's error. */
int dwarf_tree_walk(Dwarf_Die *root, dwarf_visit_fn *visit, void *ctx);

/* A run of code and the entry that describes it. */
struct dwarf_span {
	uint64_t start; /* ELF address */
	uint32_t size;
	uint32_t depth;
	uint64_t entry_off; /* in .debug_info */
};

typedef VEC(struct dwarf_span) dwarf_span_vec;

/*
 * Appends a span unless it lies outside the file's code, where linkers put the functions that they
 * discarded. 0 or -ENOMEM.
 */
int dwarf_spans_add(dwarf_span_vec *spans, const struct layout *layout, uint64_t start,
		    uint64_t size, uint64_t entry_off, uint32_t depth);

/* The same for each range of an entry, whose split unit may be NULL. It may also give -EINVAL. */
int dwarf_spans_add_entry(dwarf_span_vec *spans, const struct layout *layout,
			  const struct dwarf_split *split, Dwarf_Die *entry, uint32_t depth);

void dwarf_spans_sort(dwarf_span_vec *spans);

/* In sorted spans: one that holds the address, or NULL. */
const struct dwarf_span *dwarf_spans_find(const dwarf_span_vec *spans, uint64_t elf_vaddr);
