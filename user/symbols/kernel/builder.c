#include "symbols/kernel/builder.h"

#include "base/text.h"

/* Code is mapped in pages of at least this size. */
#define CODE_PAGE_BYTES 4096

/* Of several symbols at one address, the highest names it. */
enum rank {
	RANK_DATA,
	RANK_PADDING,	  /* __pfx_f and __cfi_f lie just before f */
	RANK_SECTION_END, /* these and those above keep their names */
	RANK_SECTION_START,
	RANK_LOCAL,
	RANK_WEAK,
	RANK_GLOBAL,
};

struct raw_symbol {
	uint64_t addr;
	uint32_t name_off;
	uint16_t module;
	uint8_t rank;
};

struct output {
	VEC(uint64_t) starts;
	VEC(struct ksym_entry) entries;
	struct buf names;
};

static enum rank rank_of(char type, const char *name)
{
	enum rank rank = type == 'T' ? RANK_GLOBAL : type == 't' ? RANK_LOCAL : RANK_WEAK;

	if (rank == RANK_WEAK && type != 'W' && type != 'w')
		return RANK_DATA;
	if (name[0] != '_')
		return rank;
	if (starts_with(name, "__pfx_") || starts_with(name, "__cfi_"))
		return RANK_PADDING;
	if (rank != RANK_GLOBAL || !strstr(name, "text"))
		return rank;
	if (!strcmp(name, "_etext") || !strcmp(name, "_einittext") || ends_with(name, "_text_end"))
		return RANK_SECTION_END;
	if (!strcmp(name, "_stext") || !strcmp(name, "_text") || !strcmp(name, "_sinittext") ||
	    ends_with(name, "_text_start"))
		return RANK_SECTION_START;
	return rank;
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
	if (!name)
		builder->last_module = 0;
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

int ksym_builder_add(struct ksym_builder *builder, uint64_t addr, char type, const char *name,
		     const char *module)
{
	struct raw_symbol symbol = { addr, (uint32_t)builder->names.len, 0, rank_of(type, name) };
	struct kernel_module *owner;
	int ret;

	if (!addr || is_inner_label(name)) {
		builder->hidden_count += !addr && symbol.rank != RANK_DATA;
		return 0;
	}
	if (builder->symbols.len == KSYM_MAX_SYMBOLS)
		return -E2BIG;
	ret = select_module(builder, module);
	if (ret)
		return ret;
	symbol.module = (uint16_t)builder->last_module;
	owner = &builder->modules.items[symbol.module];
	if (symbol.rank != RANK_DATA && (!owner->base || addr < owner->base))
		owner->base = addr;
	if (symbol.rank == RANK_SECTION_START && !module && !strcmp(name, "_stext"))
		builder->stext = addr;
	if (symbol.rank == RANK_SECTION_END && !module && !strcmp(name, "_etext"))
		builder->etext = addr;
	if (symbol.rank >= RANK_SECTION_END) {
		buf_add(&builder->names, name, strlen(name) + 1);
		builder->code_count++;
	}
	return builder->names.failed ? -ENOMEM : vec_push(&builder->symbols, symbol);
}

static int compare_symbols(const void *left, const void *right)
{
	const struct raw_symbol *a = left, *b = right;

	return a->addr != b->addr ? COMPARE(a->addr, b->addr) : COMPARE(a->name_off, b->name_off);
}

/* The core comes sorted and is most of the file, so only what modules disturb is sorted. */
static void sort_symbols(struct ksym_builder *builder)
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
	qsort(symbols + settled, count - settled, sizeof(*symbols), compare_symbols);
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
	return strlen(names + a->name_off) < strlen(names + b->name_off);
}

/*
 * kallsyms has no sizes. Code runs up to the next code of the same module. The last of a run may be
 * followed by anything, so only the rest of its page counts as its own.
 */
static uint32_t size_of(const struct ksym_builder *builder, const struct raw_symbol *symbol,
			const struct raw_symbol *next)
{
	const struct kernel_module *module = &builder->modules.items[symbol->module];
	uint64_t page_left = CODE_PAGE_BYTES - symbol->addr % CODE_PAGE_BYTES;
	uint64_t room = next ? next->addr - symbol->addr : page_left;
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

/* Adds the symbols from `first` up to `next`, which share an address. There is room for them. */
static void add_group(const struct ksym_builder *builder, const struct raw_symbol *first,
		      const struct raw_symbol *next, struct output *out)
{
	const char *names = builder->names.data;
	const struct raw_symbol *best = first;
	struct ksym_entry entry = { .name_off = (uint32_t)out->names.len };

	for (const struct raw_symbol *alias = first + 1; alias < next; alias++)
		if (is_better(names, alias, best))
			best = alias;
	if (best->rank < RANK_SECTION_END)
		return;
	buf_add(&out->names, names + best->name_off, strlen(names + best->name_off) + 1);
	for (const struct raw_symbol *alias = first; alias < next; alias++)
		if (alias != best && alias->rank >= RANK_SECTION_END)
			buf_add(&out->names, names + alias->name_off,
				strlen(names + alias->name_off) + 1);
	entry.module = best->module;
	entry.size_bytes =
		size_of(builder, best, next <= vec_last(&builder->symbols) ? next : NULL);
	out->starts.items[out->starts.len++] = best->addr;
	out->entries.items[out->entries.len++] = entry;
}

static void output_free(struct output *out)
{
	vec_free(&out->starts);
	vec_free(&out->entries);
	buf_free(&out->names);
}

int ksym_builder_finish(struct ksym_builder *builder, const struct kernel_identity *identity,
			const kernel_module_vec *loaded, struct ksym_table **table)
{
	struct output out with_cleanup(output_free) = { 0 };
	const struct raw_symbol *end = builder->symbols.items + builder->symbols.len;
	struct ksym_parts parts = { .boot_id = identity ? identity->boot_id : "" };

	if (vec_reserve(&out.starts, builder->code_count) ||
	    vec_reserve(&out.entries, builder->code_count) ||
	    !buf_reserve(&out.names, builder->names.len))
		return -ENOMEM;
	sort_symbols(builder);
	describe_modules(builder, identity, loaded);
	for (const struct raw_symbol *first = builder->symbols.items, *next; first < end;
	     first = next) {
		for (next = first + 1; next < end && next->addr == first->addr;)
			next++;
		add_group(builder, first, next, &out);
	}
	vec_free(&builder->symbols);
	buf_free(&builder->names);
	parts.modules = builder->modules.items;
	parts.module_count = (uint32_t)builder->modules.len;
	parts.starts = out.starts.items;
	parts.entries = out.entries.items;
	parts.count = (uint32_t)out.entries.len;
	parts.names = out.names.data;
	parts.names_bytes = (uint32_t)out.names.len;
	return ksym_table_new(&parts, table);
}

void ksym_builder_free(struct ksym_builder *builder)
{
	vec_free(&builder->symbols);
	vec_free(&builder->modules);
	buf_free(&builder->names);
}
