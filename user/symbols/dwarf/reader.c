#include "symbols/dwarf/reader.h"

#include <setjmp.h>

#include "symbols/dwarf/budget.h"
#include "symbols/dwarf/frames.h"
#include "symbols/dwarf/units.h"

/* What libdw keeps for each unit whose header it has read. */
#define UNIT_HEADER_BYTES 1200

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
	struct dwarf_budget budget;
};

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

int dwarf_reader_new(const struct elf_file *file, const struct elf_file *shared,
		     const struct layout *layout, struct dwarf_reader **reader)
{
	struct dwarf_reader *made = calloc(1, sizeof(*made));
	int ret;

	if (!made)
		return -ENOMEM;
	made->layout = layout;
	made->budget = dwarf_budget_for(file->bytes.size);
	ret = dwarf_image_open(&made->main.image, file);
	if (!ret && shared && dwarf_image_open(&made->shared.image, shared) == -ENOMEM)
		ret = -ENOMEM;
	dwarf_frames_init(&made->frames, &made->main.image, &made->shared.image, layout);
	if (ret)
		dwarf_reader_free(made);
	else
		*reader = made;
	return ret;
}

void dwarf_reader_free(struct dwarf_reader *reader)
{
	if (!reader)
		return;
	forget(reader);
	dwarf_image_close(&reader->main.image);
	dwarf_image_close(&reader->shared.image);
	vec_free(&reader->units.spans);
	free(reader);
}

size_t dwarf_reader_bytes(const struct dwarf_reader *reader)
{
	return dwarf_frames_bytes(&reader->frames) +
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

static int look_up(struct dwarf_reader *reader, uint64_t elf_vaddr, size_t max_bytes,
		   symbol_frame_vec *frames, struct code_range *code)
{
	Dwarf_Die unit;
	int ret = find_unit(reader, elf_vaddr, &unit);

	if (!ret && !dwarf_frames_has_unit(&reader->frames, &unit)) {
		dwarf_image_trim(&reader->main.image, MAX(max_bytes, LOADED_BYTES_MIN));
		dwarf_image_trim(&reader->shared.image, MAX(max_bytes, LOADED_BYTES_MIN));
		if (dwarf_frames_bytes(&reader->frames) > max_bytes) {
			forget(reader);
			ret = find_unit(reader, elf_vaddr, &unit);
		}
	}
	return ret ?: dwarf_frames_find(&reader->frames, &unit, elf_vaddr, frames, code);
}

static int look_up_guarded(struct dwarf_reader *reader, uint64_t elf_vaddr, size_t max_bytes,
			   symbol_frame_vec *frames, struct code_range *code)
{
	jmp_buf escape;
	int ret;

	out_of_memory = &escape;
	if (setjmp(escape))
		ret = -ENOMEM;
	else
		ret = look_up(reader, elf_vaddr, max_bytes, frames, code);
	out_of_memory = NULL;
	if (ret == -ENOMEM)
		forget(reader);
	return ret;
}

int dwarf_reader_lookup(struct dwarf_reader *reader, uint64_t elf_vaddr, size_t max_bytes,
			symbol_frame_vec *frames, struct code_range *code)
{
	uint64_t started_ns = dwarf_cpu_ns(), wall_ns = monotonic_ns();
	int ret;

	if (!reader->budget.left_ns)
		return -EINVAL;
	ret = look_up_guarded(reader, elf_vaddr, max_bytes, frames, code);
	/* The CPU clock is a system call, and a quick lookup needs no second one. */
	if (monotonic_ns() - wall_ns > DWARF_FREE_LOOKUP_NS)
		dwarf_budget_charge(&reader->budget, dwarf_cpu_ns() - started_ns);
	return reader->main.image.is_damaged || reader->shared.image.is_damaged ? -EINVAL : ret;
}
