#include "capture/source/allocators.h"

#include <fnmatch.h>

#include "base/io/file.h"
#include "base/text/text.h"
#include "symbols/elf/symbol_section.h"
#include "wire/heap.h"

#define ENTRY_PROGRAM "kprof_heap_in"
#define RETURN_PROGRAM "kprof_heap_out"

/* Builds that must not replace the C library's functions put these before the usual names. */
static const char *const prefixes[] = { "je_", "_rjem_", "tc_", "mi_" };

struct function {
	const char *name;
	union heap_signature signature;
};

#define FREES .action = HEAP_FREE, .old_arg = 1
#define MAY_THROW .action = HEAP_NEW, .size_arg = 1

/* Sites are attached in this order: a block must not be followed before its free can be seen. */
static const struct function functions[] = {
	{ "free", { FREES } },
	{ "cfree", { FREES } },
	{ "free_sized", { FREES } },
	{ "free_aligned_sized", { FREES } },
	{ "dallocx", { FREES } },
	{ "sdallocx", { FREES } },
	{ "free_size", { FREES } },
	{ "free_aligned", { FREES } },
	{ "free_size_aligned", { FREES } },
	{ "_ZdlPv", { FREES } },
	{ "_ZdaPv", { FREES } },
	{ "_ZdlPvm", { FREES } },
	{ "_ZdaPvm", { FREES } },
	{ "_ZdlPvRKSt9nothrow_t", { FREES } },
	{ "_ZdaPvRKSt9nothrow_t", { FREES } },
	{ "_ZdlPvSt11align_val_t", { FREES } },
	{ "_ZdaPvSt11align_val_t", { FREES } },
	{ "_ZdlPvmSt11align_val_t", { FREES } },
	{ "_ZdaPvmSt11align_val_t", { FREES } },
	{ "_ZdlPvSt11align_val_tRKSt9nothrow_t", { FREES } },
	{ "_ZdaPvSt11align_val_tRKSt9nothrow_t", { FREES } },
	/* Seldom used, so only their freeing is followed. */
	{ "reallocf", { FREES } },
	{ "realloc_aligned_at", { FREES } },
	{ "rezalloc_aligned", { FREES } },
	{ "rezalloc_aligned_at", { FREES } },
	{ "recalloc_aligned", { FREES } },
	{ "recalloc_aligned_at", { FREES } },
	{ "heap_destroy", { .action = HEAP_DESTROY } },
	{ "mallctl", { .action = HEAP_CONTROL } },
	{ "mallctlbymib", { .action = HEAP_CONTROL_BY_MIB } },
	{ "munmap", { .action = HEAP_UNMAP } },

	{ "realloc", { .old_arg = 1, .size_arg = 2 } },
	{ "reallocarray", { .old_arg = 1, .count_arg = 2, .size_arg = 3 } },
	{ "rallocx", { .old_arg = 1, .size_arg = 2 } },
	{ "reallocn", { .old_arg = 1, .count_arg = 2, .size_arg = 3 } },
	{ "rezalloc", { .old_arg = 1, .size_arg = 2 } },
	{ "recalloc", { .old_arg = 1, .count_arg = 2, .size_arg = 3 } },
	{ "realloc_aligned", { .old_arg = 1, .size_arg = 2 } },
	{ "mremap", { .action = HEAP_REMAP, .size_arg = 3 } },

	{ "malloc", { .size_arg = 1 } },
	{ "calloc", { .count_arg = 1, .size_arg = 2 } },
	{ "aligned_alloc", { .size_arg = 2 } },
	{ "memalign", { .size_arg = 2 } },
	{ "posix_memalign", { .out_arg = 1, .size_arg = 3 } },
	{ "valloc", { .size_arg = 1 } },
	{ "pvalloc", { .size_arg = 1 } },
	{ "mallocx", { .size_arg = 1 } },
	{ "zalloc", { .size_arg = 1 } },
	{ "mallocn", { .count_arg = 1, .size_arg = 2 } },
	{ "malloc_small", { .size_arg = 1 } },
	{ "zalloc_small", { .size_arg = 1 } },
	{ "malloc_aligned", { .size_arg = 1 } },
	{ "zalloc_aligned", { .size_arg = 1 } },
	{ "calloc_aligned", { .count_arg = 1, .size_arg = 2 } },
	{ "mmap", { .action = HEAP_MAP, .size_arg = 2 } },
	{ "mmap64", { .action = HEAP_MAP, .size_arg = 2 } },
	{ "_Znwm", { MAY_THROW } },
	{ "_Znam", { MAY_THROW } },
	{ "_ZnwmRKSt9nothrow_t", { MAY_THROW } },
	{ "_ZnamRKSt9nothrow_t", { MAY_THROW } },
	{ "_ZnwmSt11align_val_t", { MAY_THROW } },
	{ "_ZnamSt11align_val_t", { MAY_THROW } },
	{ "_ZnwmSt11align_val_tRKSt9nothrow_t", { MAY_THROW } },
	{ "_ZnamSt11align_val_tRKSt9nothrow_t", { MAY_THROW } },
};

/* These count only after mimalloc's prefix, since a program may have its own zalloc(). */
static const char *const mimalloc_only[] = { "free_size",     "free_aligned", "free_size_aligned",
					     "reallocn",      "rezalloc",     "recalloc",
					     "heap_destroy",  "reallocf",     "*_aligned_at",
					     "zalloc*",	      "mallocn",      "malloc_small",
					     "*alloc_aligned" };

struct found {
	size_t row; /* of `functions` */
	uint64_t elf_vaddr;
	size_t family; /* 0, or its prefix's index plus 1 */
};

struct search {
	VEC(struct found) found;
	bool has_malloc[ARRAY_SIZE(prefixes) + 1], has_free[ARRAY_SIZE(prefixes) + 1];
	bool replaces_new; /* its operator new does not go through malloc() */
	bool may_inline_free;
};

static bool is_mimalloc_only(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(mimalloc_only); i++) {
		if (!fnmatch(mimalloc_only[i], name, 0))
			return true;
	}
	return false;
}

/* Whether link-time optimisation has had the allocator's own code, and the program's with it. */
static bool shows_inlining(const struct uprobe_function *symbol)
{
	static const char *const patterns[] = { "free", "malloc", "je_*",	  "_rjem_*",
						"mi_*", "_mi_*",  "_ZN8tcmalloc*" };

	for (size_t i = 0; symbol->is_link_optimised && i < ARRAY_SIZE(patterns); i++) {
		if (!fnmatch(patterns[i], symbol->name, 0))
			return true;
	}
	return false;
}

static int visit(void *ctx, const struct uprobe_function *symbol)
{
	struct uprobe_function bare = *symbol;
	struct found found = { .elf_vaddr = symbol->elf_vaddr };
	struct search *search = ctx;
	const char *name;

	search->may_inline_free |= shows_inlining(symbol);
	for (size_t i = 0; i < ARRAY_SIZE(prefixes) && !found.family; i++) {
		if (*bare.name == *prefixes[i] && starts_with(bare.name, prefixes[i])) {
			bare.name += strlen(prefixes[i]);
			found.family = i + 1;
		}
	}
	/* A large C++ program has a million names, nearly all of which start with _ZN. */
	if (symbol->is_ifunc || (bare.name[0] == '_' && bare.name[1] == 'Z' && bare.name[2] < 'a'))
		return 0;
	while (found.row < ARRAY_SIZE(functions) &&
	       !(*bare.name == *functions[found.row].name &&
		 uprobe_function_is(&bare, functions[found.row].name)))
		found.row++;
	if (found.row == ARRAY_SIZE(functions))
		return 0;
	name = functions[found.row].name;
	if (is_mimalloc_only(name) && !starts_with(symbol->name, "mi_"))
		return 0;
	search->has_malloc[found.family] |= starts_with(name, "malloc");
	search->has_free[found.family] |= !strcmp(name, "free") || ends_with(name, "dallocx");
	search->replaces_new |=
		!strcmp(name, "mallocx") || (found.family && !strcmp(name, "malloc"));
	return vec_push(&search->found, found);
}

static int compare_found(const void *a, const void *b)
{
	const struct found *x = a, *y = b;

	return COMPARE(x->row, y->row) ?: COMPARE(x->elf_vaddr, y->elf_vaddr);
}

static bool is_wanted(const struct search *search, const struct found *found, bool with_frees)
{
	const struct function *function = &functions[found->row];
	const enum heap_action action = function->signature.action;

	if (!with_frees && !heap_action_allocates(action))
		return false;
	if (starts_with(function->name, "_Z"))
		return search->replaces_new;
	return search->has_malloc[found->family] && search->has_free[found->family];
}

/* That the programs read. */
static unsigned int count_arguments(union heap_signature signature)
{
	const unsigned int size_arg = signature.size_arg, old_arg = signature.old_arg;

	return signature.action >= HEAP_CONTROL ? 4 : MAX(size_arg, old_arg);
}

static int add_sites(struct uprobe_file *file, const struct found *found, bool may_inline_free)
{
	union heap_signature signature = functions[found->row].signature;
	const uint64_t entry =
		uprobe_file_cheap_entry(file, found->elf_vaddr, count_arguments(signature));
	bool is_whole;
	int ret;

	signature.may_inline_free = may_inline_free && signature.action < HEAP_MAP;
	ret = uprobe_file_add_entry(file, entry, ENTRY_PROGRAM, signature.word);
	if (ret || !heap_action_allocates(signature.action))
		return ret;
	if (signature.action != HEAP_NEW)
		return uprobe_file_add_trampoline(file, entry, RETURN_PROGRAM, 0);
	/* Its jumps through pointers lead to handlers for a lack of memory. */
	ret = uprobe_file_add_exits(file, found->elf_vaddr, RETURN_PROGRAM, 0, &is_whole);
	if (ret == -ENOENT)
		uprobe_file_note(file, CAUSE_PROBE_REFUSED,
				 "an operator new without unwind tables");
	return ret == -ENOENT ? 0 : ret;
}

static int add_allocator(struct uprobe_file *file, struct search *search, bool with_frees)
{
	VEC(uint64_t) probed auto_vec = { 0 };
	int ret = 0;

	vec_sort(&search->found, compare_found);
	vec_for_each(found, &search->found) {
		bool is_alias = false;

		vec_for_each(elf_vaddr, &probed)
			is_alias |= *elf_vaddr == found->elf_vaddr;
		if (!ret && !is_alias && is_wanted(search, found, with_frees))
			ret = vec_push(&probed, found->elf_vaddr)
				      ?: add_sites(file, found, search->may_inline_free);
	}
	return ret;
}

static const char *managed_heap_of(const struct uprobe_file *file)
{
	static const char *const runtimes[][2] = {
		{ "libjvm.so", "the JVM" }, { "node", "Node" },		 { "nodejs", "Node" },
		{ "libnode.so*", "Node" },  { "libcoreclr.so", ".NET" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(runtimes); i++) {
		if (!fnmatch(runtimes[i][0], path_base(file->object->path), 0))
			return runtimes[i][1];
	}
	return uprobe_file_is_go(file) ? "Go" : NULL;
}

static bool is_program(const struct elf_file *elf)
{
	return elf->header.e_type == ET_EXEC || dynamic_value(elf, DT_FLAGS_1) & DF_1_PIE;
}

int allocators_choose_sites(struct uprobe_file *file, bool with_frees)
{
	const char *managed_heap = managed_heap_of(file);
	struct search search = { 0 };
	bool has_allocator = false;
	/* A library that holds an allocator exports it. */
	int ret = uprobe_file_visit(file, is_program(file->elf), visit, &search);

	for (size_t family = 0; family <= ARRAY_SIZE(prefixes); family++)
		has_allocator |= search.has_malloc[family] && search.has_free[family];
	/* A library's callers are in other files. */
	search.may_inline_free &= with_frees && is_program(file->elf);
	if (managed_heap)
		uprobe_file_note(file, CAUSE_MANAGED_HEAP, managed_heap);
	else if (!has_allocator && is_program(file->elf) && !elf_file_segment(file->elf, PT_INTERP))
		uprobe_file_note(file, CAUSE_NO_ALLOCATOR, NULL);
	if (has_allocator && elf_file_word_bytes(file->elf) != sizeof(uint64_t))
		uprobe_file_note(file, CAUSE_PROBE_REFUSED, "a 32-bit allocator");
	else if (has_allocator && !ret)
		ret = add_allocator(file, &search, with_frees);
	vec_free(&search.found);
	return ret;
}
