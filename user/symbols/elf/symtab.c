#include "symbols/elf/symtab.h"

#include "base/text/text.h"

/* How many entries a lookup goes back for an enclosing symbol. */
#define NESTED_MAX 64

#define SYMBOLS_PER_PART 2

static bool names_code(const struct symbol_section *section, const GElf_Sym *symbol)
{
	struct cursor text = cursor_at(section->names, symbol->st_name);
	char name[sizeof(".annobin")] = "";

	if (GELF_ST_TYPE(symbol->st_info) == STT_FUNC ||
	    GELF_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC)
		return symbol->st_name;
	if (GELF_ST_TYPE(symbol->st_info) != STT_NOTYPE)
		return false;
	/* Arm's $x and $d, an assembler's .L labels and NASM's ..@ all lie within functions. */
	cursor_read(&text, name, MIN(cursor_left(&text), sizeof(name) - 1));
	return *name && *name != '$' && !starts_with(name, ".L") && !starts_with(name, "..@") &&
	       !starts_with(name, ".annobin");
}

int symtab_add(struct symtab *table, const struct elf_file *file, uint32_t type, uint64_t bias)
{
	struct symbol_section *section = &table->sections[table->section_count];
	struct layout layout with_cleanup(layout_free) = { 0 };
	struct symtab_entry entry = { .section = table->section_count };

	if (table->section_count == SYMTAB_SECTIONS_MAX ||
	    !symbol_section_find(file, type, section))
		return -ENOENT;
	table->section_count++;
	if (layout_read(file, &layout))
		return -ENOMEM;
	for (uint32_t i = 1; i < section->count; i++) {
		GElf_Sym symbol = symbol_section_get(section, i);

		if (!layout_place(&layout, &symbol, &entry.start) || symbol.st_size > UINT32_MAX ||
		    !names_code(section, &symbol))
			continue;
		entry.start += bias;
		entry.size = (uint32_t)symbol.st_size;
		entry.index = i;
		if (vec_push(&table->entries, entry))
			return -ENOMEM;
	}
	return 0;
}

static int compare_entries(const void *a, const void *b)
{
	const struct symtab_entry *left = a, *right = b;

	return COMPARE(left->start, right->start) ?: COMPARE(left->size, right->size);
}

/*
 * Functions are spread evenly over a file's code, so an address nearly gives a symbol's rank.
 * Parting them by address first leaves few to compare, and sorting would be most of a large table's
 * cost.
 */
int symtab_sort(struct symtab *table)
{
	const size_t count = table->entries.len, parts = count / SYMBOLS_PER_PART + 1;
	auto_free struct symtab_entry *parted = reallocarray(NULL, count + 1, sizeof(*parted));
	auto_free size_t *next = calloc(parts + 1, sizeof(*next));
	uint64_t low = UINT64_MAX, high = 0;
	unsigned int shift = 0;

	if (!parted || !next)
		return -ENOMEM;
	vec_for_each(entry, &table->entries) {
		low = MIN(low, entry->start);
		high = MAX(high, entry->start);
	}
	while (shift < 63 && (high - low) >> shift >> 1 >= parts)
		shift++;
	vec_for_each(entry, &table->entries)
		next[((entry->start - low) >> shift >> 1) + 1]++;
	for (size_t part = 1; part < parts; part++)
		next[part] += next[part - 1];
	vec_for_each(entry, &table->entries)
		parted[next[(entry->start - low) >> shift >> 1]++] = *entry;
	for (size_t part = 0, first = 0; part < parts; first = next[part++])
		qsort(parted + first, next[part] - first, sizeof(*parted), compare_entries);
	vec_for_each(entry, &table->entries)
		*entry = parted[entry - table->entries.items];
	return 0;
}

void symtab_free(struct symtab *table)
{
	vec_free(&table->entries);
	table->section_count = 0;
}

static struct symtab_alias alias_of(const struct symtab *table, const struct symtab_entry *entry)
{
	const struct symbol_section *section = &table->sections[entry->section];
	GElf_Sym symbol = symbol_section_get(section, entry->index);
	const char *name = symbol_section_name(section, &symbol);
	size_t len = strcspn(name, "@");

	return (struct symtab_alias){ .name = name,
				      .len = len,
				      .is_label = GELF_ST_TYPE(symbol.st_info) == STT_NOTYPE,
				      .is_local = GELF_ST_BIND(symbol.st_info) == STB_LOCAL,
				      .is_old_version = name[len] && name[len + 1] != '@',
				      .is_weak = GELF_ST_BIND(symbol.st_info) == STB_WEAK };
}

/* The name that a programmer wrote comes first: `write` before `__GI___libc_write`. */
static int compare_aliases(const void *left, const void *right)
{
	const struct symtab_alias *a = left, *b = right;
	const int order[] = {
		COMPARE(starts_with(b->name, "__vdso_"), starts_with(a->name, "__vdso_")),
		COMPARE(a->is_label, b->is_label),
		COMPARE(a->is_local, b->is_local),
		COMPARE(strspn(a->name, "_"), strspn(b->name, "_")),
		COMPARE(a->is_old_version, b->is_old_version),
		COMPARE(a->is_weak, b->is_weak),
		COMPARE(a->len, b->len),
	};

	for (size_t i = 0; i < ARRAY_SIZE(order); i++)
		if (order[i])
			return order[i];
	return strcmp(a->name, b->name);
}

/* The most public of the entries that start where `last` does and have `min_size` or more. */
static const struct symtab_entry *best_alias(const struct symtab *table,
					     const struct symtab_entry *last, uint64_t min_size)
{
	size_t before = MIN((size_t)(last - table->entries.items), SYMTAB_ALIASES_MAX);
	const struct symtab_entry *best = last;
	struct symtab_alias best_name = alias_of(table, best);

	for (size_t i = 1; i <= before; i++) {
		const struct symtab_entry *entry = last - i;
		struct symtab_alias name;

		if (entry->start != last->start || entry->size < min_size)
			break;
		name = alias_of(table, entry);
		if (name.len && (!best_name.len || compare_aliases(&name, &best_name) < 0)) {
			best = entry;
			best_name = name;
		}
	}
	return best_name.len ? best : NULL;
}

const struct symtab_entry *symtab_covering(const struct symtab *table, uint64_t elf_vaddr)
{
	size_t after = vec_upper_bound(&table->entries, start, elf_vaddr);

	for (size_t i = 1; i <= MIN(after, NESTED_MAX); i++) {
		const struct symtab_entry *entry = &table->entries.items[after - i];

		if (elf_vaddr - entry->start < entry->size)
			return best_alias(table, entry, elf_vaddr - entry->start + 1);
	}
	return NULL;
}

const struct symtab_entry *symtab_label(const struct symtab *table, uint64_t elf_vaddr,
					uint64_t *next_vaddr)
{
	size_t after = vec_upper_bound(&table->entries, start, elf_vaddr);

	if (!after || table->entries.items[after - 1].size)
		return NULL;
	*next_vaddr = after < table->entries.len ? table->entries.items[after].start : UINT64_MAX;
	return best_alias(table, &table->entries.items[after - 1], 0);
}

void symtab_name(const struct symtab *table, const struct symtab_entry *entry, struct buf *out)
{
	struct symtab_alias alias = alias_of(table, entry);

	buf_add(out, alias.name, alias.len);
}

size_t symtab_aliases(const struct symtab *table, const struct symtab_entry *entry,
		      struct symtab_alias aliases[SYMTAB_ALIASES_MAX])
{
	size_t after = vec_upper_bound(&table->entries, start, entry->start), count = 0;

	for (size_t i = 1; i <= MIN(after, SYMTAB_ALIASES_MAX); i++) {
		const struct symtab_entry *other = &table->entries.items[after - i];

		if (other->start != entry->start)
			break;
		aliases[count] = alias_of(table, other);
		count += other->size == entry->size && aliases[count].len &&
			 !aliases[count].is_label;
	}
	qsort(aliases, count, sizeof(*aliases), compare_aliases);
	return count;
}
