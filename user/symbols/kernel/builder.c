#include "symbols/kernel/builder.h"

#include "base/text/text.h"

/* Code is mapped in pages of at least this size. */
#define CODE_PAGE_BYTES 4096

/* Of several symbols at one address, the highest names it. */
enum rank {
	RANK_DATA,
	RANK_PADDING,	  /* __pfx_f and __cfi_f lie just before f */
	RANK_SECTION_END, /* from this rank on, names are kept */
	RANK_SECTION_START,
	RANK_LOCAL,
	RANK_WEAK,
	RANK_GLOBAL,
};

struct raw_symbol {
	uint64_t addr;
	uint32_t name_off;
	uint32_t name_bytes : 10; /* with its NUL; 0 if the name is not kept */
	uint32_t module : 12;
	uint32_t rank : 3;
	uint32_t padding_bytes : 7; /* just before it, in place of a symbol of RANK_PADDING */
};

#define PADDING_MAX_BYTES 127

_Static_assert(KERNEL_NAME_BYTES < 1 << 10 && KSYM_MAX_MODULES <= 1 << 12, "see raw_symbol");

/* Of a global symbol that starts with '_'. */
static enum rank rank_of_global(const char *name, size_t len)
{
	/* Every name compared below ends in 't' or 'd', so most can be ruled out at once. */
	if (name[len - 1] != 't' && name[len - 1] != 'd')
		return RANK_GLOBAL;
	if (!strcmp(name, "_etext") || !strcmp(name, "_einittext") || ends_with(name, "_text_end"))
		return RANK_SECTION_END;
	if (!strcmp(name, "_stext") || !strcmp(name, "_text") || !strcmp(name, "_sinittext") ||
	    ends_with(name, "_text_start"))
		return RANK_SECTION_START;
	return RANK_GLOBAL;
}

static enum rank rank_of(char type, const char *name, size_t len)
{
	if ((type | 0x20) != 't' && (type | 0x20) != 'w')
		return RANK_DATA;
	if (len >= 6 && (!memcmp(name, "__pfx_", 6) || !memcmp(name, "__cfi_", 6)))
		return RANK_PADDING;
	if (name[0] == '_' && type == 'T')
		return rank_of_global(name, len);
	return type == 'T' ? RANK_GLOBAL : type == 't' ? RANK_LOCAL : RANK_WEAK;
}

/* Arm's $a, $d and $x, and an assembler's labels, lie within functions. */
static bool is_inner_label(const char *name)
{
	return name[0] == '$' || (name[0] == '.' && name[1] == 'L');
}

static int select_module(struct ksym_builder *builder, const char *name)
{
	kernel_module_vec *modules = &builder->modules;
	struct kernel_module module = { .name = KERNEL_CORE_NAME };

	if (!modules->len && vec_push(modules, module))
		return -ENOMEM;
	if (!name || !strcmp(modules->items[builder->last_module].name, name))
		return 0;
	for (builder->last_module = 0; builder->last_module < modules->len; builder->last_module++)
		if (!strcmp(modules->items[builder->last_module].name, name))
			return 0;
	builder->last_module = 0;
	if (modules->len == KSYM_MAX_MODULES)
		return -E2BIG;
	strncpy(module.name, name, sizeof(module.name) - 1);
	if (vec_push(modules, module))
		return -ENOMEM;
	builder->last_module = (uint32_t)modules->len - 1;
	return 0;
}

/*
 * Half of a kernel's symbols can be padding. If the last symbol added is padding that only ends the
 * function before it, it is removed and noted in the function that follows, which halves the memory
 * and the work. Returns the padding's size, or 0.
 */
static uint32_t take_padding(struct ksym_builder *builder, uint64_t addr, uint32_t module)
{
	const struct raw_symbol *last =
		builder->symbols.len > 1 ? vec_last(&builder->symbols) : NULL;

	if (!last || last->rank != RANK_PADDING || last->module != module ||
	    addr - last->addr > PADDING_MAX_BYTES || last[-1].addr >= last->addr)
		return 0;
	builder->symbols.len--;
	return (uint32_t)(addr - last->addr);
}

static int add_named(struct ksym_builder *builder, uint64_t addr, enum rank rank, uint32_t module,
		     const char *name, size_t name_bytes)
{
	uint32_t name_off = (uint32_t)builder->names.len, padding_bytes = 0;

	if (rank >= RANK_LOCAL)
		padding_bytes = take_padding(builder, addr, module);
	else if (!module && !strcmp(name, "_stext"))
		builder->stext = addr;
	else if (!module && !strcmp(name, "_etext"))
		builder->etext = addr;
	builder->code_count++;
	if (vec_append(&builder->names, name, name_bytes))
		return -ENOMEM;
	return vec_push(&builder->symbols, (struct raw_symbol){ addr, name_off, name_bytes, module,
								rank, padding_bytes });
}

int ksym_builder_add(struct ksym_builder *builder, uint64_t addr, char type, const char *name,
		     size_t name_len, const char *module_name)
{
	enum rank rank = rank_of(type, name, name_len);
	uint32_t module;
	uint64_t *base;
	int ret;

	if (!addr || is_inner_label(name)) {
		builder->hidden_count += !addr && rank != RANK_DATA;
		return 0;
	}
	if (builder->added_count++ == KSYM_MAX_SYMBOLS)
		return -E2BIG;
	if ((module_name || !builder->modules.len) && (ret = select_module(builder, module_name)))
		return ret;
	module = module_name ? builder->last_module : 0;
	base = &builder->modules.items[module].base;
	if ((!*base || addr < *base) && rank != RANK_DATA)
		*base = addr;
	if (rank >= RANK_SECTION_END)
		return add_named(builder, addr, rank, module, name, name_len + 1);
	return vec_push(&builder->symbols, (struct raw_symbol){ addr, (uint32_t)builder->names.len,
								0, module, rank, 0 });
}

static int compare_symbols(const void *left, const void *right)
{
	const struct raw_symbol *a = left, *b = right;

	return a->addr != b->addr ? COMPARE(a->addr, b->addr) : COMPARE(a->name_off, b->name_off);
}

/* Sorts the symbols from `first` on, and puts their names in the same order. */
static int sort_from(struct ksym_builder *builder, struct raw_symbol *first)
{
	struct raw_symbol *end = builder->symbols.items + builder->symbols.len;
	uint32_t start_off = first->name_off, name_off = start_off;
	auto_free char *old_names = malloc(builder->names.len - start_off + 1);

	if (!old_names)
		return -ENOMEM;
	memcpy(old_names, builder->names.items + start_off, builder->names.len - start_off);
	qsort(first, (size_t)(end - first), sizeof(*first), compare_symbols);
	for (struct raw_symbol *symbol = first; symbol < end; symbol++) {
		memcpy(builder->names.items + name_off, old_names + (symbol->name_off - start_off),
		       symbol->name_bytes);
		symbol->name_off = name_off;
		name_off += symbol->name_bytes;
	}
	return 0;
}

/* The core's symbols come sorted and are most of the file, so only the unsorted tail is sorted. */
static int sort_symbols(struct ksym_builder *builder)
{
	struct raw_symbol *symbols = builder->symbols.items;
	size_t count = builder->symbols.len, settled = 1;
	uint64_t lowest = UINT64_MAX;

	while (settled < count && symbols[settled - 1].addr <= symbols[settled].addr)
		settled++;
	for (size_t i = settled; i < count; i++)
		lowest = MIN(lowest, symbols[i].addr);
	while (settled && symbols[settled - 1].addr > lowest)
		settled--;
	return settled < count ? sort_from(builder, symbols + settled) : 0;
}

static void describe_modules(struct ksym_builder *builder, const struct kernel_identity *identity,
			     const kernel_module_vec *loaded)
{
	struct kernel_module *core = builder->modules.items;

	if (builder->stext)
		core->base = builder->stext;
	if (builder->etext > core->base)
		core->size_bytes = builder->etext - core->base;
	if (identity)
		core->build_id = identity->build_id;
	for (struct kernel_module *module = core + 1; module <= vec_last(&builder->modules);
	     module++) {
		module->base = ALIGN_DOWN(module->base, CODE_PAGE_BYTES);
		for (size_t i = 0; loaded && i < loaded->len; i++)
			if (!strcmp(loaded->items[i].name, module->name))
				*module = loaded->items[i];
	}
}

/* The public name: the highest rank, then the fewest leading underscores, then the shortest. */
static bool is_better(const char *names, const struct raw_symbol *a, const struct raw_symbol *b)
{
	size_t a_underscores, b_underscores;

	if (a->rank != b->rank || a->rank < RANK_SECTION_END)
		return a->rank > b->rank;
	a_underscores = strspn(names + a->name_off, "_");
	b_underscores = strspn(names + b->name_off, "_");
	if (a_underscores != b_underscores)
		return a_underscores < b_underscores;
	return a->name_bytes < b->name_bytes;
}

static uint64_t room_before(const struct raw_symbol *next, uint64_t addr)
{
	uint64_t room = next->addr - addr;

	return room > next->padding_bytes ? room - next->padding_bytes : room;
}

/*
 * kallsyms has no sizes, so a function is taken to reach the next code symbol of its module.
 * Anything may follow the last function of a run, so that one gets only the rest of its page.
 */
static uint32_t size_of(const struct ksym_builder *builder, const struct raw_symbol *symbol,
			const struct raw_symbol *next)
{
	const struct kernel_module *module = &builder->modules.items[symbol->module];
	uint64_t page_left = CODE_PAGE_BYTES - symbol->addr % CODE_PAGE_BYTES;
	uint64_t room = next ? room_before(next, symbol->addr) : page_left;
	uint64_t module_off = symbol->addr - module->base;
	bool goes_on = next && next->module == symbol->module && room <= KSYM_MAX_SIZE_BYTES &&
		       (next->rank != RANK_DATA || !symbol->module);

	if (symbol->rank == RANK_SECTION_END)
		return 0;
	if (module_off < module->size_bytes && room > module->size_bytes - module_off) {
		room = module->size_bytes - module_off;
		goes_on = false;
	}
	/* BPF programs and trampolines are each an allocation of their own. */
	if (symbol->module && kernel_module_is_generated(module))
		goes_on = false;
	return (uint32_t)(goes_on ? room : MIN(room, page_left));
}

/* Writes one entry for the symbols from `first` up to `next`, which share an address. */
static void add_group(const struct ksym_builder *builder, const struct raw_symbol *first,
		      const struct raw_symbol *next, struct ksym_draft *draft)
{
	const struct raw_symbol *best = first;
	char *names = draft->names + first->name_off, best_name[KERNEL_NAME_BYTES];

	for (const struct raw_symbol *alias = first + 1; alias < next; alias++)
		if (is_better(draft->names, alias, best))
			best = alias;
	if (!best->name_bytes)
		return;
	if (best->name_off != first->name_off) {
		memcpy(best_name, draft->names + best->name_off, best->name_bytes);
		memmove(names + best->name_bytes, names, best->name_off - first->name_off);
		memcpy(names, best_name, best->name_bytes);
	}
	*draft->starts++ = best->addr;
	*draft->entries++ = (struct ksym_entry){
		first->name_off,
		size_of(builder, best, next <= vec_last(&builder->symbols) ? next : NULL),
		best->module,
	};
}

/* The symbols must be sorted. */
static uint32_t count_named_addresses(const struct ksym_builder *builder)
{
	uint64_t last_addr = 0;
	uint32_t count = 0;

	vec_for_each(symbol, &builder->symbols)
		if (symbol->name_bytes && symbol->addr != last_addr) {
			last_addr = symbol->addr;
			count++;
		}
	return count;
}

int ksym_builder_finish(struct ksym_builder *builder, const struct kernel_identity *identity,
			const kernel_module_vec *loaded, struct ksym_table **table)
{
	const struct raw_symbol *end = builder->symbols.items + builder->symbols.len;
	struct ksym_parts shape = { .boot_id = identity ? identity->boot_id : "",
				    .modules = builder->modules.items,
				    .module_count = (uint32_t)builder->modules.len,
				    .names_bytes = (uint32_t)builder->names.len };
	struct ksym_draft draft;

	if (sort_symbols(builder))
		return -ENOMEM;
	describe_modules(builder, identity, loaded);
	shape.count = count_named_addresses(builder);
	if (ksym_table_new(&shape, take_ptr(builder->names.items), &draft, table))
		return -ENOMEM;
	for (const struct raw_symbol *first = builder->symbols.items, *next; first < end;
	     first = next) {
		for (next = first + 1; next < end && next->addr == first->addr;)
			next++;
		add_group(builder, first, next, &draft);
	}
	ksym_table_seal(*table);
	return 0;
}

void ksym_builder_free(struct ksym_builder *builder)
{
	vec_free(&builder->symbols);
	vec_free(&builder->modules);
	vec_free(&builder->names);
}
