#include "symbols/dwarf/reader.h"

#include <setjmp.h>

#include "symbols/dwarf/budget.h"
#include "symbols/dwarf/definitions.h"
#include "symbols/dwarf/frames.h"
#include "symbols/dwarf/units.h"

/* What libdw keeps for each unit whose header it has read. */
#define UNIT_HEADER_BYTES 1200

#define DEFINITION_BYTES 40

/* With link-time optimisation or dwz, one unit refers to many, and each is slow to load again. */
#define LOADED_BYTES_MIN (24 * MIB)

struct dwarf_file {
	struct dwarf_image image;
	Dwarf *dwarf;
};

struct dwarf_reader {
	struct dwarf_file main, shared;
	const struct layout *layout;
	struct dwarf_units units;
	struct dwarf_frames frames;
	struct dwarf_definitions definitions;
	bool has_all_definitions;
	struct dwarf_budget budget;
};

/* The arguments of either kind of question. */
struct query {
	uint64_t elf_vaddr;
	size_t max_bytes;
	struct dwarf_answer *answer;
	const char *symbol;
	bool in_any_unit;
};

typedef int query_fn(struct dwarf_reader *reader, const struct query *query);

/* When memory runs out, libdw calls a handler that has no arguments and must not return. */
static _Thread_local jmp_buf *out_of_memory;

__attribute__((noreturn)) static void leave_libdw(void)
{
	longjmp(*out_of_memory, 1);
}

/* libdw would open whatever path .gnu_debugaltlink names, so it is not shown that section. */
static int start_libdw(struct dwarf_file *file)
{
	GElf_Shdr link, hidden;
	Elf_Scn *section = elf_file_section(file->image.file, ".gnu_debugaltlink", &link);

	if (section) {
		hidden = link;
		hidden.sh_name = 0;
		if (!gelf_update_shdr(section, &hidden) ||
		    elf_file_section(file->image.file, ".gnu_debugaltlink", &hidden))
			return -ENOEXEC;
	}
	file->dwarf = dwarf_begin_elf(file->image.file->elf, DWARF_C_READ, NULL);
	if (section)
		gelf_update_shdr(section, &link);
	if (!file->dwarf)
		return -ENOEXEC;
	dwarf_new_oom_handler(file->dwarf, leave_libdw);
	return 0;
}

static int start(struct dwarf_reader *reader)
{
	if (start_libdw(&reader->main))
		return -EINVAL;
	if (reader->shared.image.file && !start_libdw(&reader->shared))
		dwarf_setalt(reader->main.dwarf, reader->shared.dwarf);
	return 0;
}

static void forget(struct dwarf_reader *reader)
{
	dwarf_frames_forget(&reader->frames);
	dwarf_end(take_ptr(reader->main.dwarf));
	dwarf_end(take_ptr(reader->shared.dwarf));
	reader->units.reached_off = reader->units.reached_count = 0;
}

int dwarf_reader_new(const struct elf_file *file, const struct elf_parts *parts,
		     const struct layout *layout, struct dwarf_reader **reader)
{
	struct dwarf_reader *made = calloc(1, sizeof(*made));
	int ret;

	if (!made)
		return -ENOMEM;
	made->layout = layout;
	made->budget = dwarf_budget_for(file->bytes.size);
	ret = dwarf_image_open(&made->main.image, file);
	if (!ret && parts->shared &&
	    dwarf_image_open(&made->shared.image, parts->shared) == -ENOMEM)
		ret = -ENOMEM;
	dwarf_frames_init(&made->frames, &made->main.image, &made->shared.image, layout);
	made->frames.splits =
		(struct dwarf_splits){ .files = parts->split, .on_out_of_memory = leave_libdw };
	dwarf_definitions_init(&made->definitions);
	if (ret)
		dwarf_reader_free(made);
	else
		*reader = made;
	return ret;
}

void dwarf_reader_spill(struct dwarf_reader *reader, const char *dir)
{
	dwarf_image_spill(&reader->main.image, dir);
	dwarf_image_spill(&reader->shared.image, dir);
}

void dwarf_reader_free(struct dwarf_reader *reader)
{
	if (!reader)
		return;
	forget(reader);
	dwarf_image_close(&reader->main.image);
	dwarf_image_close(&reader->shared.image);
	dwo_file_close(&reader->frames.splits.package);
	dwarf_definitions_free(&reader->definitions);
	vec_free(&reader->units.spans);
	free(reader);
}

size_t dwarf_reader_rest(const struct dwarf_reader *reader)
{
	elf_file_release_pages(reader->frames.splits.package.file);
	elf_file_release_pages(reader->main.image.made);
	elf_file_release_pages(reader->shared.image.made);
	return dwarf_frames_bytes(&reader->frames) + reader->frames.splits.package.unpacked_bytes +
	       reader->definitions.found.len * DEFINITION_BYTES +
	       reader->units.reached_count * UNIT_HEADER_BYTES +
	       reader->units.spans.capacity * sizeof(struct dwarf_span) +
	       dwarf_image_bytes(&reader->main.image) + dwarf_image_bytes(&reader->shared.image);
}

static int find_unit(struct dwarf_reader *reader, uint64_t elf_vaddr, Dwarf_Die *unit)
{
	if (!reader->main.dwarf && start(reader))
		return -EINVAL;
	return dwarf_units_find(&reader->units, reader->main.dwarf, &reader->main.image,
				reader->layout, elf_vaddr, unit);
}

static int look_up(struct dwarf_reader *reader, const struct query *query)
{
	const size_t max_bytes = query->max_bytes;
	Dwarf_Die unit;
	int ret = find_unit(reader, query->elf_vaddr, &unit);

	if (!ret && !dwarf_frames_has_unit(&reader->frames, &unit)) {
		dwarf_image_trim(&reader->main.image, MAX(max_bytes, LOADED_BYTES_MIN));
		dwarf_image_trim(&reader->shared.image, MAX(max_bytes, LOADED_BYTES_MIN));
		if (dwarf_frames_bytes(&reader->frames) > max_bytes) {
			forget(reader);
			ret = find_unit(reader, query->elf_vaddr, &unit);
		}
	}
	return ret ?: dwarf_frames_find(&reader->frames, &unit, query->elf_vaddr, query->answer);
}

static int add_definitions(struct dwarf_reader *reader, Dwarf_Die *unit)
{
	if (!dwarf_image_load(&reader->main.image, unit))
		return -EINVAL;
	return dwarf_definitions_add(&reader->definitions, &reader->frames.names, reader->layout,
				     unit);
}

static int add_all_definitions(struct dwarf_reader *reader)
{
	const uint64_t started_ns = dwarf_cpu_ns();
	Dwarf_CU *next = NULL;
	Dwarf_Die unit;
	int ret = 0;

	if (elf_file_section_bytes(reader->main.image.file, ".debug_info").size >
	    DWARF_SEARCHED_INFO_BYTES_MAX)
		return -ENOENT;
	while (!ret && !dwarf_get_units(reader->main.dwarf, next, &next, NULL, NULL, &unit, NULL))
		ret = dwarf_is_overdue(started_ns) ||
				      reader->definitions.units.len > DWARF_UNITS_MAX
			      ? -EINVAL
			      : add_definitions(reader, &unit);
	reader->has_all_definitions = !ret;
	return ret;
}

static int find_definition(struct dwarf_reader *reader, const struct query *query)
{
	const struct dwarf_definitions *definitions = &reader->definitions;
	Dwarf_Attribute attribute;
	Dwarf_Die unit;
	int ret = find_unit(reader, query->elf_vaddr, &unit) ?: add_definitions(reader, &unit);

	if (!ret && dwarf_split_name(&unit, &attribute))
		return -ENOENT;
	if (!ret && query->in_any_unit && !reader->has_all_definitions &&
	    !dwarf_definitions_has(definitions, query->symbol, query->elf_vaddr))
		ret = add_all_definitions(reader);
	return ret ?: dwarf_definitions_has(definitions, query->symbol, query->elf_vaddr);
}

static int ask_guarded(struct dwarf_reader *reader, query_fn *answer, const struct query *query)
{
	jmp_buf escape;
	int ret;

	out_of_memory = &escape;
	if (setjmp(escape))
		ret = -ENOMEM;
	else
		ret = answer(reader, query);
	out_of_memory = NULL;
	if (ret == -ENOMEM) {
		forget(reader);
		dwarf_definitions_free(&reader->definitions);
		reader->has_all_definitions = false;
	}
	return ret;
}

static int ask(struct dwarf_reader *reader, query_fn *answer, const struct query *query)
{
	uint64_t started_ns = dwarf_cpu_ns(), wall_ns = monotonic_ns();
	int ret;

	if (!dwarf_budget_allows(&reader->budget, wall_ns))
		return -EINVAL;
	ret = ask_guarded(reader, answer, query);
	/* The CPU clock is a system call, and a quick lookup needs no second one. */
	if (monotonic_ns() - wall_ns > DWARF_FREE_LOOKUP_NS)
		dwarf_budget_charge(&reader->budget, dwarf_cpu_ns() - started_ns);
	return reader->main.image.is_damaged || reader->shared.image.is_damaged ? -EINVAL : ret;
}

int dwarf_reader_lookup(struct dwarf_reader *reader, uint64_t elf_vaddr, size_t max_bytes,
			struct dwarf_answer *answer)
{
	return ask(reader, look_up,
		   &(struct query){
			   .elf_vaddr = elf_vaddr, .max_bytes = max_bytes, .answer = answer });
}

int dwarf_reader_defines(struct dwarf_reader *reader, const char *symbol, uint64_t start,
			 bool in_any_unit)
{
	const int ret =
		ask(reader, find_definition,
		    &(struct query){
			    .elf_vaddr = start, .symbol = symbol, .in_any_unit = in_any_unit });

	return ret == -EINVAL ? -ENOENT : ret;
}
