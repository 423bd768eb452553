#include "symbols/elf/symbols.h"

#include "symbols/demangle/demangle.h"
#include "symbols/dwarf/image.h"
#include "symbols/elf/lookup.h"

/* What libelf and this struct take, besides the tables. */
#define BASE_BYTES (32 * KIB)

void elf_parts_close(struct elf_parts *parts)
{
	elf_file_close(take_ptr(parts->binary));
	elf_file_close(take_ptr(parts->debug));
	elf_file_close(take_ptr(parts->shared));
	split_files_free(take_ptr(parts->split));
}

static enum cause look_up_as_namer(struct namer *namer, uint64_t elf_vaddr, uint64_t time_ns UNUSED,
				   struct naming *naming)
{
	struct elf_symbols *symbols = (struct elf_symbols *)namer;

	return elf_symbols_lookup(symbols, elf_vaddr, symbols->namer_detail, &naming->symbol);
}

static void free_as_namer(struct namer *namer)
{
	struct elf_symbols *symbols = (struct elf_symbols *)namer;

	dwarf_reader_free(symbols->dwarf);
	fde_table_close(symbols->fdes);
	vec_free(&symbols->stubs);
	symtab_free(&symbols->symtab);
	elf_file_close(symbols->mini_debug);
	layout_free(&symbols->layout);
	elf_parts_close(&symbols->parts);
	buf_free(&symbols->sharing.name);
	buf_free(&symbols->name);
	vec_free(&symbols->frames);
	free(symbols);
}

static const struct namer_ops elf_namer_ops = {
	.has_linker_names = true,
	.lookup = look_up_as_namer,
	.free = free_as_namer,
};

struct namer *elf_symbols_namer(struct elf_symbols *symbols, enum elf_detail detail)
{
	symbols->namer_detail = detail;
	return &symbols->namer;
}

int elf_symbols_new(struct elf_parts *parts, struct elf_symbols **symbols)
{
	struct elf_symbols *made with_cleanup(elf_symbols_freep) = calloc(1, sizeof(*made));

	if (!made) {
		elf_parts_close(parts);
		return -ENOMEM;
	}
	made->namer = NAMER_INIT(&elf_namer_ops);
	made->parts = *parts;
	*parts = (struct elf_parts){ 0 };
	made->dwarf_max_bytes = ELF_DWARF_DEFAULT_BYTES;
	if (layout_read(made->parts.debug ?: made->parts.binary, &made->layout))
		return -ENOMEM;
	made->bias = layout_bias(made->parts.binary, made->parts.debug);
	if (made->parts.binary) {
		made->is_go = go_table_open(made->parts.binary, &made->go);
		made->unread_stubs = plt_extent(made->parts.binary);
	}
	*symbols = take_ptr(made);
	return 0;
}

void elf_symbols_free(struct elf_symbols *symbols)
{
	if (symbols)
		namer_unref(&symbols->namer);
}

void elf_symbols_place_code(struct elf_symbols *symbols, struct code_range segment)
{
	if (!symbols->parts.binary)
		symbols->bias = layout_bias_to_segment(segment, symbols->parts.debug);
}

enum cause elf_symbols_lookup(struct elf_symbols *symbols, uint64_t elf_vaddr,
			      enum elf_detail detail, struct symbol *symbol)
{
	int ret;

	*symbol = (struct symbol){ 0 };
	ret = lookup_address(symbols, elf_vaddr, detail, symbol);
	/* Names are read from the files' mappings, which would now give zeros or other names. */
	if (elf_file_has_changed(symbols->parts.binary) ||
	    elf_file_has_changed(symbols->parts.debug) ||
	    elf_file_has_changed(symbols->parts.shared)) {
		*symbol = (struct symbol){ 0 };
		return CAUSE_BAD_ELF;
	}
	if (ret == -ENOMEM)
		return CAUSE_OUT_OF_MEMORY;
	if (ret)
		return symbols->is_stripped ? CAUSE_STRIPPED : CAUSE_NO_SYMBOL;
	symbol->name = vec_last(&symbols->frames)->name;
	symbol->frames = symbols->frames.items;
	symbol->frame_count = symbols->frames.len;
	return CAUSE_NONE;
}

static int find_in_symtab(struct elf_symbols *symbols, const char *name, bool is_readable,
			  uint64_t from_vaddr, struct code_range *found)
{
	auto_buf struct buf text = { 0 }, readable = { 0 };
	bool has_earlier = false;

	vec_for_each(entry, &symbols->symtab.entries) {
		bool is_cold;

		buf_truncate(&text, 0);
		symtab_name(&symbols->symtab, entry, &text);
		if (text.failed)
			return -ENOMEM;
		if (strcmp(name,
			   is_readable ? demangle(buf_str(&text), &readable) : buf_str(&text)) != 0)
			continue;
		/* A C++ function's .cold part demangles to its name, so it is a last resort. */
		is_cold = is_readable && strstr(buf_str(&text), ".cold");
		if (entry->start < from_vaddr) {
			has_earlier |= !is_cold;
			continue;
		}
		*found = (struct code_range){ entry->start, entry->start + entry->size };
		if (!is_cold)
			return 0;
	}
	return found->start && !has_earlier ? 0 : -ENOENT;
}

static int find_in_go(struct elf_symbols *symbols, const char *name, uint64_t from_vaddr,
		      struct code_range *found)
{
	struct go_function function;

	for (uint64_t i = 0; symbols->is_go && i < symbols->go.function_count; i++)
		if (go_table_at(&symbols->go, i, &function) && function.start >= from_vaddr &&
		    !strcmp(function.name, name)) {
			*found = (struct code_range){ function.start, function.end };
			return 0;
		}
	return -ENOENT;
}

int elf_symbols_find(struct elf_symbols *symbols, const char *name, uint64_t *elf_vaddr,
		     uint64_t *size)
{
	return elf_symbols_find_from(symbols, name, 0, elf_vaddr, size);
}

int elf_symbols_find_from(struct elf_symbols *symbols, const char *name, uint64_t from_vaddr,
			  uint64_t *elf_vaddr, uint64_t *size)
{
	struct code_range found = { 0 };
	int ret = find_in_go(symbols, name, from_vaddr, &found);

	if (ret)
		ret = lookup_read_symtab(symbols)
			      ?: find_in_symtab(symbols, name, false, from_vaddr, &found);
	if (ret == -ENOENT)
		ret = find_in_symtab(symbols, name, true, from_vaddr, &found);
	if (ret)
		return ret;
	*elf_vaddr = found.start;
	*size = found.end - found.start;
	return 0;
}

const struct elf_parts *elf_symbols_parts(const struct elf_symbols *symbols)
{
	return &symbols->parts;
}

void elf_symbols_limit_dwarf(struct elf_symbols *symbols, size_t max_bytes)
{
	symbols->dwarf_max_bytes = max_bytes;
}

void elf_symbols_spill_dwarf(struct elf_symbols *symbols, const char *dir)
{
	symbols->spill_dir = dir;
}

size_t elf_symbols_rest(struct elf_symbols *symbols)
{
	elf_file_release_pages(symbols->parts.binary);
	elf_file_release_pages(symbols->parts.debug);
	elf_file_release_pages(symbols->parts.shared);
	return BASE_BYTES + symbols->symtab.entries.len * sizeof(struct symtab_entry) +
	       symbols->stubs.len * sizeof(struct plt_stub) +
	       (symbols->mini_debug ? symbols->mini_debug->bytes.size : 0) +
	       (symbols->fdes ? fde_table_bytes(symbols->fdes) : 0) +
	       (symbols->dwarf ? dwarf_reader_rest(symbols->dwarf) : 0);
}
