#include "symbols/elf/symbols.h"

#include "base/text.h"
#include "object/fde_table.h"
#include "object/go_table.h"
#include "symbols/elf/demangle.h"
#include "symbols/elf/dwarf_image.h"
#include "symbols/elf/dwarf_reader.h"
#include "symbols/elf/mini_debug.h"
#include "symbols/elf/plt.h"
#include "symbols/elf/symtab.h"

#define GO_CALLS_MAX 128

/* What libelf and this struct take, besides the tables. */
#define BASE_BYTES (32 * KIB)

struct elf_symbols {
	struct elf_parts parts;
	struct layout layout;
	struct go_table go;
	bool is_go;

	/* Each of these is read when it is first needed. */
	struct symtab symtab;
	struct elf_file *mini_debug;
	bool has_read_symtab, is_stripped;
	plt_stub_vec stubs;
	bool has_read_stubs;
	struct fde_table *fdes;
	struct dwarf_reader *dwarf;
	int dwarf_status;
	size_t dwarf_max_bytes;

	/* The answer that is being made. */
	struct buf name;
	elf_frame_vec frames;
};

/* Sets the symbol's bounds and appends its name to `symbols->name`. 0, -ENOENT or -ENOMEM. */
typedef int name_source_fn(struct elf_symbols *symbols, uint64_t elf_vaddr,
			   struct elf_symbol *symbol);

void elf_parts_close(struct elf_parts *parts)
{
	elf_file_close(take_ptr(parts->binary));
	elf_file_close(take_ptr(parts->debug));
	elf_file_close(take_ptr(parts->shared));
}

int elf_symbols_new(struct elf_parts *parts, struct elf_symbols **symbols)
{
	struct elf_symbols *made with_cleanup(elf_symbols_freep) = calloc(1, sizeof(*made));

	if (!made) {
		elf_parts_close(parts);
		return -ENOMEM;
	}
	made->parts = *parts;
	*parts = (struct elf_parts){ 0 };
	made->dwarf_max_bytes = ELF_DWARF_DEFAULT_BYTES;
	if (layout_read(made->parts.debug ?: made->parts.binary, &made->layout))
		return -ENOMEM;
	made->is_go = made->parts.binary && go_table_open(made->parts.binary, &made->go);
	*symbols = take_ptr(made);
	return 0;
}

void elf_symbols_free(struct elf_symbols *symbols)
{
	if (!symbols)
		return;
	dwarf_reader_free(symbols->dwarf);
	fde_table_close(symbols->fdes);
	vec_free(&symbols->stubs);
	symtab_free(&symbols->symtab);
	elf_file_close(symbols->mini_debug);
	layout_free(&symbols->layout);
	elf_parts_close(&symbols->parts);
	buf_free(&symbols->name);
	vec_free(&symbols->frames);
	free(symbols);
}

static int add_table(struct elf_symbols *symbols, const struct elf_file *file, uint32_t type)
{
	int ret = file ? symtab_add(&symbols->symtab, file, type) : -ENOENT;

	file_pages_release(file);
	return ret;
}

/* A debug file's .symtab has all. A binary's may have been thinned, and MiniDebugInfo omits
 * exports. */
static int add_tables(struct elf_symbols *symbols)
{
	const struct elf_file *binary = symbols->parts.binary;
	int ret = add_table(symbols, symbols->parts.debug, SHT_SYMTAB);

	if (ret != -ENOENT || !binary)
		return ret;
	ret = add_table(symbols, binary, SHT_SYMTAB);
	if (ret == -ENOENT && !symbols->mini_debug &&
	    mini_debug_open(binary, &symbols->mini_debug) == -ENOMEM)
		return -ENOMEM;
	if (ret == -ENOENT)
		ret = add_table(symbols, symbols->mini_debug, SHT_SYMTAB);
	symbols->is_stripped = ret == -ENOENT;
	return ret == -ENOMEM ? ret : add_table(symbols, binary, SHT_DYNSYM);
}

static int read_symtab(struct elf_symbols *symbols)
{
	if (symbols->has_read_symtab)
		return 0;
	if (add_tables(symbols) == -ENOMEM) {
		symtab_free(&symbols->symtab);
		return -ENOMEM;
	}
	symtab_sort(&symbols->symtab);
	symbols->has_read_symtab = true;
	return 0;
}

static int find_bounds(struct elf_symbols *symbols, uint64_t elf_vaddr, struct code_range *bounds)
{
	struct fde fde;
	int ret;

	if (!symbols->parts.binary || symbols->layout.is_relocatable)
		return -ENOENT;
	if (!symbols->fdes && fde_table_open(symbols->parts.binary, &symbols->fdes))
		return -ENOMEM;
	ret = fde_table_find(symbols->fdes, elf_vaddr, &fde);
	if (!ret)
		*bounds = (struct code_range){ fde.start, fde.end };
	return ret == -EINVAL ? -ENOENT : ret;
}

static void set_bounds(struct elf_symbol *symbol, struct code_range bounds)
{
	symbol->start = bounds.start;
	symbol->size = bounds.end - bounds.start;
}

/* Replaces the frames with DWARF's, or with none. 0, -ENOENT or -ENOMEM. */
static int read_dwarf(struct elf_symbols *symbols, uint64_t elf_vaddr, struct elf_symbol *symbol,
		      struct code_range *code)
{
	const struct elf_parts *parts = &symbols->parts;
	int ret = symbols->dwarf_status;

	if (!symbols->dwarf && !ret) {
		const struct elf_file *file =
			dwarf_is_present(parts->debug) ? parts->debug : parts->binary;

		ret = dwarf_is_present(file) ? dwarf_reader_new(file, parts->shared,
								&symbols->layout, &symbols->dwarf)
					     : -ENOENT;
		symbols->dwarf_status = ret == -ENOMEM ? 0 : ret;
	}
	symbols->frames.len = 0;
	if (!ret)
		ret = dwarf_reader_lookup(symbols->dwarf, elf_vaddr, symbols->dwarf_max_bytes,
					  &symbols->frames, code);
	if (ret)
		symbols->frames.len = 0;
	symbol->bad_dwarf = ret && ret != -ENOENT;
	return ret && ret != -ENOMEM ? -ENOENT : ret;
}

static int name_by_symbol(struct elf_symbols *symbols, uint64_t elf_vaddr,
			  struct elf_symbol *symbol)
{
	const struct symtab_entry *entry = symtab_covering(&symbols->symtab, elf_vaddr);

	if (!entry)
		return -ENOENT;
	set_bounds(symbol, (struct code_range){ entry->start, entry->start + entry->size });
	symtab_name(&symbols->symtab, entry, &symbols->name);
	return 0;
}

static int name_by_stub(struct elf_symbols *symbols, uint64_t elf_vaddr, struct elf_symbol *symbol)
{
	const struct elf_file *binary = symbols->parts.binary;
	const struct symtab_entry *chooser;
	const struct plt_stub *stub;
	size_t after;

	if (!symbols->has_read_stubs && binary && plt_holds(binary, elf_vaddr)) {
		if (plt_read(binary, &symbols->stubs))
			return -ENOMEM;
		symbols->has_read_stubs = true;
	}
	after = vec_upper_bound(&symbols->stubs, start, elf_vaddr);
	stub = after ? &symbols->stubs.items[after - 1] : NULL;
	if (!stub || elf_vaddr >= stub->end)
		return -ENOENT;
	chooser = stub->chooser ? symtab_covering(&symbols->symtab, stub->chooser) : NULL;
	if (stub->name && *stub->name)
		buf_puts(&symbols->name, stub->name);
	else if (chooser && chooser->start == stub->chooser)
		symtab_name(&symbols->symtab, chooser, &symbols->name);
	else
		return -ENOENT;
	buf_puts(&symbols->name, "@plt");
	set_bounds(symbol, (struct code_range){ stub->start, stub->end });
	return 0;
}

/*
 * Assembly often gives a symbol no size. Unwind tables then tell which function an address is in.
 * Where there are none it reaches to the next symbol of its section, but only in a whole table.
 */
static int name_by_label(struct elf_symbols *symbols, uint64_t elf_vaddr, struct elf_symbol *symbol)
{
	const struct code_range *section = layout_find(&symbols->layout, elf_vaddr);
	struct code_range reach, bounds;
	const struct symtab_entry *entry = symtab_label(&symbols->symtab, elf_vaddr, &reach.end);
	int ret;

	if (!entry || !section || entry->start < section->start)
		return -ENOENT;
	reach = (struct code_range){ entry->start, MIN(reach.end, section->end) };
	ret = find_bounds(symbols, elf_vaddr, &bounds);
	if (ret == -ENOMEM)
		return ret;
	if (!ret) {
		if (bounds.start > entry->start)
			return -ENOENT;
		reach.end = MIN(reach.end, bounds.end);
	} else if (symbols->is_stripped || !find_bounds(symbols, entry->start, &bounds)) {
		return -ENOENT;
	}
	set_bounds(symbol, reach);
	symtab_name(&symbols->symtab, entry, &symbols->name);
	return 0;
}

static int name_by_dwarf(struct elf_symbols *symbols, uint64_t elf_vaddr, struct elf_symbol *symbol)
{
	struct code_range code = { 0 };
	int ret = read_dwarf(symbols, elf_vaddr, symbol, &code);

	if (ret || !vec_last(&symbols->frames)->name)
		return ret ?: -ENOENT;
	set_bounds(symbol, code);
	buf_puts(&symbols->name, vec_last(&symbols->frames)->name);
	return 0;
}

static name_source_fn *const name_sources[] = { name_by_symbol, name_by_stub, name_by_label,
						name_by_dwarf };

static int look_up_native(struct elf_symbols *symbols, uint64_t elf_vaddr, enum elf_detail detail,
			  struct elf_symbol *symbol)
{
	struct code_range code;
	int ret = read_symtab(symbols) ?: -ENOENT;

	for (size_t i = 0; i < ARRAY_SIZE(name_sources) && ret == -ENOENT; i++)
		ret = name_sources[i](symbols, elf_vaddr, symbol);
	if (ret || buf_status(&symbols->name))
		return ret ?: -ENOMEM;
	symbols->frames.len = 0;
	/* A stub has no source, and finding that out can take reading every unit. */
	if (detail == ELF_LINES && !ends_with(symbols->name.data, "@plt"))
		read_dwarf(symbols, elf_vaddr, symbol, &code);
	if (!symbols->frames.len && vec_resize(&symbols->frames, 1))
		return -ENOMEM;
	vec_last(&symbols->frames)->name = symbols->name.data;
	return 0;
}

/* Go's own table comes first, so that a stripped program is named just as a whole one is. */
static int look_up_go(struct elf_symbols *symbols, uint64_t elf_vaddr, enum elf_detail detail,
		      struct elf_symbol *symbol)
{
	struct go_call calls[GO_CALLS_MAX];
	struct go_function function;
	size_t count = 1;

	if (!symbols->is_go || !go_table_find(&symbols->go, elf_vaddr, &function) ||
	    !*function.name)
		return -ENOENT;
	calls[0] = (struct go_call){ function.name, "", 0 };
	if (detail == ELF_LINES)
		count = go_table_calls(&symbols->go, &function, elf_vaddr, calls, GO_CALLS_MAX);
	if (vec_resize(&symbols->frames, count))
		return -ENOMEM;
	for (size_t i = 0; i < count; i++)
		symbols->frames.items[i] =
			(struct elf_frame){ calls[i].name, *calls[i].file ? calls[i].file : NULL,
					    calls[i].line };
	set_bounds(symbol, (struct code_range){ function.start, function.end });
	return 0;
}

static bool has_shrunk(const struct elf_file *file)
{
	return file && filemap_shrank(&file->map);
}

enum cause elf_symbols_lookup(struct elf_symbols *symbols, uint64_t elf_vaddr,
			      enum elf_detail detail, struct elf_symbol *symbol)
{
	struct code_range bounds;
	int ret;

	*symbol = (struct elf_symbol){ 0 };
	if (symbols->name.failed)
		buf_free(&symbols->name);
	buf_truncate(&symbols->name, 0);
	ret = look_up_go(symbols, elf_vaddr, detail, symbol);
	if (ret == -ENOENT)
		ret = look_up_native(symbols, elf_vaddr, detail, symbol);
	if (ret == -ENOENT && !find_bounds(symbols, elf_vaddr, &bounds))
		set_bounds(symbol, bounds);
	/* Zeros stand where a file was cut, so a name may have lost its end. */
	if (has_shrunk(symbols->parts.binary) || has_shrunk(symbols->parts.debug) ||
	    has_shrunk(symbols->parts.shared)) {
		*symbol = (struct elf_symbol){ 0 };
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
			  struct code_range *found)
{
	auto_buf struct buf text = { 0 }, readable = { 0 };

	vec_for_each(entry, &symbols->symtab.entries) {
		buf_truncate(&text, 0);
		symtab_name(&symbols->symtab, entry, &text);
		if (text.failed)
			return -ENOMEM;
		if (strcmp(name,
			   is_readable ? demangle(buf_str(&text), &readable) : buf_str(&text)) != 0)
			continue;
		*found = (struct code_range){ entry->start, entry->start + entry->size };
		/* The cold part of a C++ function reads the same, and comes first. */
		if (!strstr(buf_str(&text), ".cold") || !is_readable)
			return 0;
	}
	return found->start ? 0 : -ENOENT;
}

static int find_in_go(struct elf_symbols *symbols, const char *name, struct code_range *found)
{
	struct go_function function;

	for (uint64_t i = 0; symbols->is_go && i < symbols->go.function_count; i++)
		if (go_table_at(&symbols->go, i, &function) && !strcmp(function.name, name)) {
			*found = (struct code_range){ function.start, function.end };
			return 0;
		}
	return -ENOENT;
}

int elf_symbols_find(struct elf_symbols *symbols, const char *name, uint64_t *elf_vaddr,
		     uint64_t *size)
{
	struct code_range found = { 0 };
	int ret = find_in_go(symbols, name, &found);

	if (ret)
		ret = read_symtab(symbols) ?: find_in_symtab(symbols, name, false, &found);
	if (ret == -ENOENT)
		ret = find_in_symtab(symbols, name, true, &found);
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

size_t elf_symbols_rest(struct elf_symbols *symbols)
{
	file_pages_release(symbols->parts.binary);
	file_pages_release(symbols->parts.debug);
	file_pages_release(symbols->parts.shared);
	return BASE_BYTES + symbols->symtab.entries.len * sizeof(struct symtab_entry) +
	       symbols->stubs.len * sizeof(struct plt_stub) +
	       (symbols->mini_debug ? symbols->mini_debug->bytes.size : 0) +
	       (symbols->fdes ? fde_table_bytes(symbols->fdes) : 0) +
	       (symbols->dwarf ? dwarf_reader_bytes(symbols->dwarf) : 0);
}
