#include "capture/uprobe/file.h"

#include "base/io/file.h"
#include "capture/uprobe/code.h"
#include "symbols/elf/symbol_section.h"

int uprobe_file_open(struct object *object, struct finder *finder, struct uprobe_file **file)
{
	struct uprobe_file *made with_cleanup(uprobe_file_closep) = calloc(1, sizeof(*made));
	enum cause cause;

	if (!made)
		return -ENOMEM;
	made->object = object_ref(object);
	made->finder = finder;
	cause = object_open_elf(object, &made->parts.binary);
	if (cause)
		return cause == CAUSE_OUT_OF_MEMORY ? -ENOMEM : -ENOEXEC;
	made->elf = made->parts.binary;
	*file = take_ptr(made);
	return 0;
}

void uprobe_file_close(struct uprobe_file *file)
{
	if (!file)
		return;
	elf_parts_close(&file->parts);
	object_unref(file->object);
	vec_free(&file->sites);
	free(file);
}

/*
 * Whether the local symbols after this STT_FILE come from link-time optimisation. GNU ld leaves
 * such a file unnamed, but also a last one, for the symbols that it has made local.
 */
static bool starts_optimised_unit(const struct symbol_section *table, uint32_t index)
{
	GElf_Sym symbol = symbol_section_get(table, index);
	const char *name = symbol_section_name(table, &symbol);

	if (*name)
		return !strcmp(name, "<artificial>") || !strcmp(name, "ld-temp.o");
	while (++index < table->count) {
		symbol = symbol_section_get(table, index);
		if (GELF_ST_TYPE(symbol.st_info) == STT_FILE)
			return true;
	}
	return false;
}

static int visit_table(const struct symbol_section *table, uprobe_function_fn *visit, void *ctx)
{
	bool in_optimised_unit = false;
	int ret = 0;

	for (uint32_t i = 1; !ret && i < table->count; i++) {
		const GElf_Sym symbol = symbol_section_get(table, i);
		const int type = GELF_ST_TYPE(symbol.st_info);
		const bool is_local = GELF_ST_BIND(symbol.st_info) == STB_LOCAL;
		const char *name;

		if (type == STT_FILE)
			in_optimised_unit = starts_optimised_unit(table, i);
		if (symbol.st_shndx == SHN_UNDEF || (type != STT_FUNC && type != STT_GNU_IFUNC))
			continue;
		name = symbol_section_name(table, &symbol);
		ret = visit(ctx, &(struct uprobe_function){
					 .name = name,
					 .elf_vaddr = symbol.st_value,
					 .size = symbol.st_size,
					 .is_local = is_local,
					 /* ThinLTO renames what it uses from another unit. */
					 .is_link_optimised = is_local && (in_optimised_unit ||
									   strstr(name, ".llvm.")),
					 .is_ifunc = type == STT_GNU_IFUNC });
	}
	return ret;
}

/* A prelinked file has other addresses than its debug file, and a probe there would damage it. */
static bool has_same_addresses(const struct elf_file *binary, const struct elf_file *debug)
{
	GElf_Shdr ours, theirs;

	return elf_file_section(binary, ".text", &ours) &&
	       elf_file_section(debug, ".text", &theirs) && ours.sh_addr == theirs.sh_addr &&
	       ours.sh_size == theirs.sh_size;
}

static const struct elf_file *find_debug(struct uprobe_file *file)
{
	const struct wanted_build wanted = { .build_id = file->elf->build_id,
					     .path = file->object->path,
					     .root = file->object->root,
					     .no_download = true };

	if (!file->has_sought_debug)
		finder_complete(file->finder, &wanted, &file->parts);
	file->has_sought_debug = true;
	return file->parts.debug && has_same_addresses(file->elf, file->parts.debug)
		       ? file->parts.debug
		       : NULL;
}

int uprobe_file_visit(struct uprobe_file *file, bool with_debug, uprobe_function_fn *visit,
		      void *ctx)
{
	const struct elf_file *debug;
	struct symbol_section table;
	int ret = 0;

	if (symbol_section_find(file->elf, SHT_DYNSYM, &table))
		ret = visit_table(&table, visit, ctx);
	if (ret || symbol_section_find(file->elf, SHT_SYMTAB, &table))
		return ret ?: visit_table(&table, visit, ctx);
	debug = with_debug ? find_debug(file) : NULL;
	return debug && symbol_section_find(debug, SHT_SYMTAB, &table)
		       ? visit_table(&table, visit, ctx)
		       : 0;
}

bool uprobe_function_is(const struct uprobe_function *function, const char *name)
{
	const size_t length = strlen(name);

	return !strncmp(function->name, name, length) &&
	       (!function->name[length] || function->name[length] == '@');
}

static int add_site(struct uprobe_file *file, uint64_t elf_vaddr, struct uprobe_site site)
{
	if (!code_is_executable(file->elf, elf_vaddr) ||
	    !elf_file_vaddr_to_off(file->elf, elf_vaddr, &site.file_off))
		return -EFAULT;
	site.file_off += file->object->member_off;
	vec_for_each(known, &file->sites) {
		if (known->file_off == site.file_off && known->trap == site.trap &&
		    known->value == site.value && !strcmp(known->program, site.program))
			return 0;
	}
	return vec_push(&file->sites, site);
}

uint64_t uprobe_file_cheap_entry(const struct uprobe_file *file, uint64_t elf_vaddr,
				 unsigned int arguments)
{
	return code_find_cheap_entry(file->elf, elf_vaddr, arguments);
}

int uprobe_file_add_entry(struct uprobe_file *file, uint64_t elf_vaddr, const char *program,
			  uint32_t value)
{
	const uint64_t first = code_skip_landing_pad(file->elf, elf_vaddr);

	return add_site(file, first,
			(struct uprobe_site){ .program = program,
					      .value = value,
					      .trap = code_trap_at(file->elf, first) });
}

int uprobe_file_add_trampoline(struct uprobe_file *file, uint64_t elf_vaddr, const char *program,
			       uint32_t value)
{
	return add_site(file, code_skip_landing_pad(file->elf, elf_vaddr),
			(struct uprobe_site){ .program = program,
					      .value = value,
					      .trap = UPROBE_TRAP_TRAMPOLINE });
}

int uprobe_file_add_exits(struct uprobe_file *file, uint64_t elf_vaddr, const char *program,
			  uint32_t value, bool *is_whole)
{
	code_addr_vec exits auto_vec = { 0 };
	int ret = code_find_exits(file->elf, elf_vaddr, &exits, is_whole);

	vec_for_each(exit, &exits)
		ret = ret
			      ?: add_site(file, *exit,
					  (struct uprobe_site){ .program = program,
								.value = value,
								.trap = UPROBE_TRAP_EXIT });
	return ret ?: exits.len ? 0 : -ENOENT;
}

bool uprobe_file_is_go(const struct uprobe_file *file)
{
	GElf_Shdr header;

	return elf_file_section(file->elf, ".go.buildinfo", &header) ||
	       elf_file_section(file->elf, ".gopclntab", &header);
}

bool uprobe_file_has_exceptions(const struct uprobe_file *file)
{
	struct symbol_section table;
	GElf_Shdr header;

	if (elf_file_section(file->elf, ".gcc_except_table", &header))
		return true;
	if (!symbol_section_find(file->elf, SHT_DYNSYM, &table))
		return false;
	for (uint32_t i = 1; i < table.count; i++) {
		const GElf_Sym symbol = symbol_section_get(&table, i);
		const char *name = symbol_section_name(&table, &symbol);

		/* Code that only throws, or only calls C++'s library, needs no such table. */
		if (!strncmp(name, "_Z", 2) || !strcmp(name, "__cxa_throw") ||
		    !strcmp(name, "_Unwind_RaiseException"))
			return true;
	}
	return false;
}

void uprobe_file_note(struct uprobe_file *file, enum cause cause, const char *subject)
{
	file->note.cause = cause;
	snprintf(file->note.subject, sizeof(file->note.subject), "%s",
		 subject ?: path_base(file->object->path));
}
