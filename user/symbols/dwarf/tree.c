#include "symbols/dwarf/tree.h"

#include "symbols/dwarf/budget.h"

/* Entries can share a list of ranges, so the file's size does not bound their number. */
#define SPANS_MAX (4 * MIB)
#define RANGES_MAX (1 * MIB)

/* Spans seldom overlap, so a search goes back only a little. */
#define OVERLAP_MAX 16

#define VISITS_BETWEEN_CLOCKS 256

struct tree_walk {
	Dwarf *dwarf;
	dwarf_visit_fn *visit;
	void *ctx;
	uint64_t visits, started_cpu_ns;
};

/* Most walks end before the clock, a system call, is first read. */
static bool is_overdue(struct tree_walk *walk)
{
	if (++walk->visits % VISITS_BETWEEN_CLOCKS)
		return false;
	walk->started_cpu_ns = walk->started_cpu_ns ?: dwarf_cpu_ns();
	return dwarf_is_overdue(walk->started_cpu_ns);
}

/*
 * Moves to the sibling of an entry whose children end at `children_end`. dwarf_siblingof() would
 * read them all again, at every level. 0, or 1 with `end` set if the list ends there.
 */
static int step_over_children(const struct tree_walk *walk, Dwarf_Die *entry,
			      unsigned char *children_end, unsigned char **end)
{
	Dwarf_Die next;

	if (!dwarf_die_addr_die(walk->dwarf, children_end + 1, &next) || next.cu != entry->cu) {
		*end = NULL;
		return 1;
	}
	*entry = next;
	*end = children_end + 1;
	return !**end;
}

/* Sets `end` to the zero that closes the list of children, where that is known. */
/* NOLINTNEXTLINE(misc-no-recursion): DWARF_DEPTH_MAX bounds it */
static int walk_children(struct tree_walk *walk, Dwarf_Die *parent, uint32_t depth,
			 unsigned char **end)
{
	Dwarf_Die entry, next;
	int status = depth < DWARF_DEPTH_MAX ? dwarf_child(parent, &entry) : -1;

	*end = NULL;
	while (!status) {
		unsigned char *children_end = NULL;
		int ret = is_overdue(walk) ? -EINVAL : walk->visit(&entry, depth, walk->ctx);

		if (ret == WALK_ENTER)
			ret = walk_children(walk, &entry, depth + 1, &children_end);
		if (ret < 0)
			return ret;
		if (children_end) {
			status = step_over_children(walk, &entry, children_end, end);
			continue;
		}
		next.addr = NULL;
		status = dwarf_siblingof(&entry, &next);
		/* At the end of a list, libdw leaves the address of its zero there. */
		*end = next.addr;
		entry = next;
	}
	return status < 0 ? -EINVAL : 0;
}

int dwarf_tree_walk(Dwarf_Die *root, dwarf_visit_fn *visit, void *ctx)
{
	struct tree_walk walk = { dwarf_cu_getdwarf(root->cu), visit, ctx, 0, 0 };
	unsigned char *end;

	return walk_children(&walk, root, 0, &end);
}

int dwarf_spans_add(dwarf_span_vec *spans, const struct layout *layout, uint64_t start,
		    uint64_t size, uint64_t entry_off, uint32_t depth)
{
	if (!size || size > UINT32_MAX || spans->len >= SPANS_MAX || !layout_find(layout, start))
		return 0;
	return vec_push(spans, (struct dwarf_span){ start, (uint32_t)size, depth, entry_off });
}

int dwarf_spans_add_entry(dwarf_span_vec *spans, const struct layout *layout,
			  const struct dwarf_split *split, Dwarf_Die *entry, uint32_t depth)
{
	Dwarf_Addr base, start, end;
	ptrdiff_t next = 0;

	for (size_t i = 0; i < RANGES_MAX; i++) {
		next = dwarf_split_ranges(split, entry, next, &base, &start, &end);
		if (next <= 0)
			return next ? -EINVAL : 0;
		if (dwarf_spans_add(spans, layout, start, end - start, dwarf_dieoffset(entry),
				    depth))
			return -ENOMEM;
	}
	return -EINVAL;
}

/* Where several describe the same code, the linker kept the first one's, which is put last. */
static int compare_spans(const void *a, const void *b)
{
	const struct dwarf_span *left = a, *right = b;

	return COMPARE(left->start, right->start) ?: COMPARE(right->entry_off, left->entry_off);
}

void dwarf_spans_sort(dwarf_span_vec *spans)
{
	vec_sort(spans, compare_spans);
}

const struct dwarf_span *dwarf_spans_find(const dwarf_span_vec *spans, uint64_t elf_vaddr)
{
	size_t after = vec_upper_bound(spans, start, elf_vaddr);

	for (size_t i = 1; i <= MIN(after, OVERLAP_MAX); i++)
		if (elf_vaddr - spans->items[after - i].start < spans->items[after - i].size)
			return &spans->items[after - i];
	return NULL;
}
