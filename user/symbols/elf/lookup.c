#include "symbols/elf/lookup.h"

#include "base/text/text.h"
#include "symbols/dwarf/image.h"
#include "symbols/elf/mini_debug.h"

#define GO_CALLS_MAX 128
#define VDSO_SYMBOLS_MAX 64

/* Sets the symbol's bounds and appends its name to `symbols->name`. 0, -ENOENT or -ENOMEM. */
typedef int name_source_fn(struct elf_symbols *symbols, uint64_t elf_vaddr, struct symbol *symbol);

static int add_table(struct elf_symbols *symbols, const struct elf_file *file, uint32_t type)
{
	const uint64_t bias = file == symbols->parts.debug
				      ? symbols->bias
				      : layout_bias(symbols->parts.binary, file);
	int ret = file ? symtab_add(&symbols->symtab, file, type, bias) : -ENOENT;

	elf_file_release_pages(file);
	return ret;
}

/*
 * A debug file's .symtab is complete. Otherwise .dynsym is added too: a binary's .symtab may have
 * been thinned, and MiniDebugInfo omits exports.
 */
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

int lookup_read_symtab(struct elf_symbols *symbols)
{
	if (symbols->has_read_symtab)
		return 0;
	if (add_tables(symbols) == -ENOMEM || symtab_sort(&symbols->symtab)) {
		symtab_free(&symbols->symtab);
		return -ENOMEM;
	}
	symbols->linker_can_fold = sharing_linker_can_fold(symbols->parts.debug) ||
				   sharing_linker_can_fold(symbols->parts.binary);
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

static void set_bounds(struct symbol *symbol, struct code_range bounds)
{
	symbol->start = bounds.start;
	symbol->size = bounds.end - bounds.start;
}

/* 0, -ENOENT if there is no DWARF, or as dwarf_reader_new(). */
static int open_dwarf(struct elf_symbols *symbols)
{
	const struct elf_parts *parts = &symbols->parts;
	int ret = symbols->dwarf_status;

	if (!symbols->dwarf && !ret) {
		const struct elf_file *file =
			dwarf_is_present(parts->debug) ? parts->debug : parts->binary;

		ret = dwarf_is_present(file)
			      ? dwarf_reader_new(file, parts, &symbols->layout, &symbols->dwarf)
			      : -ENOENT;
		symbols->dwarf_status = ret == -ENOMEM ? 0 : ret;
		if (!ret && symbols->spill_dir)
			dwarf_reader_spill(symbols->dwarf, symbols->spill_dir);
	}
	return ret;
}

/* Replaces the frames with DWARF's, or with none. 0, -ENOENT or -ENOMEM. */
static int read_dwarf(struct elf_symbols *symbols, uint64_t elf_vaddr, struct symbol *symbol,
		      struct code_range *code)
{
	struct dwarf_answer answer = { .frames = &symbols->frames };
	int ret = open_dwarf(symbols);

	symbols->frames.len = 0;
	if (!ret)
		ret = dwarf_reader_lookup(symbols->dwarf, elf_vaddr - symbols->bias,
					  symbols->dwarf_max_bytes, &answer);
	if (ret)
		symbols->frames.len = 0;
	*code = (struct code_range){ answer.code.start + symbols->bias,
				     answer.code.end + symbols->bias };
	if (ret && ret != -ENOENT)
		symbol->dwarf_cause = ret == -EFBIG ? CAUSE_DWARF_OUT_OF_MEMORY : CAUSE_BAD_DWARF;
	else if (answer.lacks_split)
		symbol->dwarf_cause = CAUSE_NO_SPLIT_DWARF;
	return ret && ret != -ENOMEM ? -ENOENT : ret;
}

static int is_defined(void *ctx, const char *name, uint64_t start)
{
	struct elf_symbols *symbols = ctx;
	const int ret = open_dwarf(symbols);

	if (ret)
		return ret == -ENOMEM ? ret : -ENOENT;
	return dwarf_reader_defines(symbols->dwarf, name, start - symbols->bias,
				    symbols->linker_can_fold);
}

static int name_by_symbol(struct elf_symbols *symbols, uint64_t elf_vaddr, struct symbol *symbol)
{
	const struct symtab_entry *entry = symtab_covering(&symbols->symtab, elf_vaddr);
	/* The kernel's names must be those of kallsyms. */
	const bool is_kernel = symbols->layout.is_relocatable || (int64_t)elf_vaddr < 0;

	if (!entry)
		return -ENOENT;
	set_bounds(symbol, (struct code_range){ entry->start, entry->start + entry->size });
	if (!is_kernel && sharing_find(&symbols->sharing, &symbols->symtab, entry,
				       symbols->linker_can_fold, is_defined, symbols))
		return -ENOMEM;
	symbols->is_shared = !is_kernel && symbols->sharing.name.len;
	if (symbols->is_shared)
		buf_puts(&symbols->name, symbols->sharing.name.data);
	else
		symtab_name(&symbols->symtab, entry, &symbols->name);
	return 0;
}

static int name_by_stub(struct elf_symbols *symbols, uint64_t elf_vaddr, struct symbol *symbol)
{
	const struct elf_file *binary = symbols->parts.binary;
	const struct symtab_entry *chooser;
	const struct plt_stub *stub;
	size_t after;

	if (elf_vaddr >= symbols->unread_stubs.start && elf_vaddr < symbols->unread_stubs.end) {
		if (plt_read(binary, &symbols->stubs))
			return -ENOMEM;
		symbols->unread_stubs.end = 0;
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
 * Assembly often gives a symbol no size. Unwind tables then tell where its function ends. Without
 * them the symbol is taken to reach the next one in its section, unless the file is stripped and
 * that next symbol may be missing.
 */
static int name_by_label(struct elf_symbols *symbols, uint64_t elf_vaddr, struct symbol *symbol)
{
	const struct code_range *section = layout_find(&symbols->layout, elf_vaddr - symbols->bias);
	struct code_range reach, bounds;
	const struct symtab_entry *entry = symtab_label(&symbols->symtab, elf_vaddr, &reach.end);
	int ret;

	if (!entry || !section || entry->start < section->start + symbols->bias)
		return -ENOENT;
	reach = (struct code_range){ entry->start, MIN(reach.end, section->end + symbols->bias) };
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

/* Where a function jumps to if that is all it does, on x86-64; else 0. */
static uint64_t jump_target(const struct elf_file *binary, const struct symtab_entry *entry)
{
	static const size_t jump_bytes = 5, endbr_bytes = 4;
	uint64_t end = entry->start + entry->size;
	struct cursor code = elf_file_at_vaddr(binary, end - jump_bytes);

	if (binary->header.e_machine != EM_X86_64 ||
	    (entry->size != jump_bytes && entry->size != endbr_bytes + jump_bytes) ||
	    cursor_u8(&code) != 0xe9)
		return 0;
	return end + (uint64_t)(int64_t)(int32_t)cursor_u32(&code);
}

/* Some kernels' __vdso_clock_gettime is only a jump to its body, which has no symbol. */
static int name_by_vdso_entry(struct elf_symbols *symbols, uint64_t elf_vaddr,
			      struct symbol *symbol)
{
	struct code_range body;

	if (!symbols->is_stripped || symbols->symtab.entries.len > VDSO_SYMBOLS_MAX ||
	    find_bounds(symbols, elf_vaddr, &body))
		return -ENOENT;
	vec_for_each(entry, &symbols->symtab.entries) {
		if (jump_target(symbols->parts.binary, entry) != body.start)
			continue;
		symtab_name(&symbols->symtab, entry, &symbols->name);
		if (starts_with(buf_str(&symbols->name), "__vdso_")) {
			set_bounds(symbol, body);
			return 0;
		}
		buf_truncate(&symbols->name, 0);
	}
	return -ENOENT;
}

static int name_by_dwarf(struct elf_symbols *symbols, uint64_t elf_vaddr, struct symbol *symbol)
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
						name_by_vdso_entry, name_by_dwarf };

static int look_up_native(struct elf_symbols *symbols, uint64_t elf_vaddr, enum elf_detail detail,
			  struct symbol *symbol)
{
	struct code_range code;
	int ret = lookup_read_symtab(symbols) ?: -ENOENT;

	symbols->is_shared = false;
	for (size_t i = 0; i < ARRAY_SIZE(name_sources) && ret == -ENOENT; i++)
		ret = name_sources[i](symbols, elf_vaddr, symbol);
	if (ret || buf_status(&symbols->name))
		return ret ?: -ENOMEM;
	symbols->frames.len = 0;
	/* A stub has no source, and finding that out can take reading every unit. */
	if (detail == ELF_LINES && !symbols->is_shared && !ends_with(symbols->name.data, "@plt"))
		read_dwarf(symbols, elf_vaddr, symbol, &code);
	if (!symbols->frames.len && vec_resize(&symbols->frames, 1))
		return -ENOMEM;
	vec_last(&symbols->frames)->name = symbols->name.data;
	return 0;
}

/* Go's own table comes first, so that a stripped program is named just as a whole one is. */
static int look_up_go(struct elf_symbols *symbols, uint64_t elf_vaddr, enum elf_detail detail,
		      struct symbol *symbol)
{
	struct go_call calls[GO_CALLS_MAX];
	struct go_function function;
	size_t count = 1;

	if (!symbols->is_go || !go_table_find(&symbols->go, elf_vaddr, &function) ||
	    !*function.name)
		return -ENOENT;
	calls[0] = (struct go_call){ .name = function.name, .file = "" };
	if (detail == ELF_LINES)
		count = go_table_calls(&symbols->go, &function, elf_vaddr, calls, GO_CALLS_MAX);
	if (vec_resize(&symbols->frames, count))
		return -ENOMEM;
	for (size_t i = 0; i < count; i++)
		symbols->frames.items[i] =
			(struct symbol_frame){ calls[i].name, *calls[i].file ? calls[i].file : NULL,
					       calls[i].line, calls[i].start_line };
	set_bounds(symbol, (struct code_range){ function.start, function.end });
	return 0;
}

int lookup_address(struct elf_symbols *symbols, uint64_t elf_vaddr, enum elf_detail detail,
		   struct symbol *symbol)
{
	struct code_range bounds;
	int ret;

	if (symbols->name.failed)
		buf_free(&symbols->name);
	buf_truncate(&symbols->name, 0);
	ret = look_up_go(symbols, elf_vaddr, detail, symbol);
	if (ret == -ENOENT)
		ret = look_up_native(symbols, elf_vaddr, detail, symbol);
	if (ret == -ENOENT && !find_bounds(symbols, elf_vaddr, &bounds))
		set_bounds(symbol, bounds);
	return ret;
}
