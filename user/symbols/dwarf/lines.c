#include "symbols/dwarf/lines.h"

#include <dwarf.h>
#include <limits.h>

#include "base/container/hashmap.h"

#define SEQUENCE_END UINT32_MAX
#define ENTRY_FIELDS_MAX 16

/* It covers the addresses up to the next row's. */
struct line_row {
	uint64_t elf_vaddr;
	uint32_t file; /* or SEQUENCE_END */
	uint32_t line;
};

struct line_header {
	struct cursor strings, line_strings; /* .debug_str and .debug_line_str */
	struct cursor operand_counts;	     /* of the standard opcodes, from 1 */
	size_t offset_bytes;
	uint16_t version;
	uint8_t instruction_bytes, line_range, opcode_base;
	int8_t line_base;
};

typedef VEC(const char *) dir_vec;

static const char *path_at(struct cursor strings, uint64_t offset)
{
	struct cursor text = cursor_at(strings, offset);

	text = cursor_take(&text, MIN(cursor_left(&text), PATH_MAX));
	return cursor_str(&text);
}

/* Gives a number, or an offset of a string. Other values are skipped. */
static uint64_t read_form(const struct line_header *header, struct cursor *at, uint64_t form)
{
	switch (form) {
	case DW_FORM_strp:
	case DW_FORM_line_strp:
		return cursor_uint(at, header->offset_bytes);
	case DW_FORM_udata:
		return cursor_uleb(at);
	case DW_FORM_data1:
		return cursor_u8(at);
	case DW_FORM_data2:
		return cursor_u16(at);
	case DW_FORM_data4:
		return cursor_u32(at);
	case DW_FORM_data8:
		return cursor_u64(at);
	case DW_FORM_data16:
		cursor_skip(at, 16);
		return 0;
	case DW_FORM_block:
		cursor_skip(at, cursor_uleb(at));
		return 0;
	case DW_FORM_string:
		cursor_str(at);
		return 0;
	default:
		at->failed = true;
		return 0;
	}
}

static const char *read_path(const struct line_header *header, struct cursor *at, uint64_t form)
{
	const size_t start = at->pos;
	const uint64_t offset = read_form(header, at, form);

	if (form == DW_FORM_string)
		return path_at(*at, start);
	at->failed |= form != DW_FORM_strp && form != DW_FORM_line_strp;
	return path_at(form == DW_FORM_strp ? header->strings : header->line_strings, offset);
}

static int add_file(struct dwarf_lines *lines, const dir_vec *dirs, uint64_t dir, const char *name)
{
	if (dir >= dirs->len)
		return -EINVAL;
	return vec_push(&lines->files, (struct dwarf_source_file){ dirs->items[dir], name });
}

/* DWARF 5's list of files, or with a NULL `lines` that of directories. */
static int read_entries(const struct line_header *header, struct cursor *at, dir_vec *dirs,
			struct dwarf_lines *lines)
{
	uint64_t contents[ENTRY_FIELDS_MAX], forms[ENTRY_FIELDS_MAX];
	const size_t field_count = cursor_u8(at);
	int ret = 0;

	if (field_count > ENTRY_FIELDS_MAX)
		return -EINVAL;
	for (size_t i = 0; i < field_count; i++) {
		contents[i] = cursor_uleb(at);
		forms[i] = cursor_uleb(at);
	}
	for (uint64_t left = cursor_uleb(at); left && !ret; left--) {
		const char *path = NULL;
		uint64_t dir = 0;

		for (size_t i = 0; i < field_count; i++) {
			if (contents[i] == DW_LNCT_path)
				path = read_path(header, at, forms[i]);
			else if (contents[i] == DW_LNCT_directory_index)
				dir = read_form(header, at, forms[i]);
			else
				read_form(header, at, forms[i]);
		}
		if (!path || at->failed)
			return -EINVAL;
		ret = lines ? add_file(lines, dirs, dir, path) : vec_push(dirs, path);
	}
	return ret;
}

/* Before DWARF 5, both lists count from 1 and end with an empty string. */
static int read_old_entries(const struct line_header *header, struct cursor *at, dir_vec *dirs,
			    struct dwarf_lines *lines)
{
	int ret = vec_push(dirs, NULL) ?: add_file(lines, dirs, 0, "");
	const char *path;

	while (!ret && *(path = read_path(header, at, DW_FORM_string)))
		ret = vec_push(dirs, path);
	while (!ret && *(path = read_path(header, at, DW_FORM_string))) {
		ret = add_file(lines, dirs, cursor_uleb(at), path);
		cursor_uleb(at); /* time */
		cursor_uleb(at); /* size */
	}
	return ret;
}

/* Leaves `table` at the program. */
static int read_header(struct cursor *table, struct line_header *header, struct dwarf_lines *lines)
{
	dir_vec dirs auto_vec = { 0 };
	struct cursor at;
	int ret;

	header->version = cursor_u16(table);
	if (header->version >= 5)
		cursor_skip(table, 2); /* the sizes of addresses and segments */
	at = cursor_take(table, cursor_uint(table, header->offset_bytes));
	header->instruction_bytes = cursor_u8(&at);
	cursor_skip(&at, header->version >= 4 ? 2 : 1); /* operations for VLIW, and is_stmt */
	header->line_base = (int8_t)cursor_u8(&at);
	header->line_range = cursor_u8(&at);
	header->opcode_base = cursor_u8(&at);
	header->operand_counts = cursor_take(&at, header->opcode_base - 1U);
	if (header->version < 2 || header->version > 5 || !header->line_range || at.failed)
		return -EINVAL;
	if (header->version >= 5)
		ret = read_entries(header, &at, &dirs, NULL)
			      ?: read_entries(header, &at, &dirs, lines);
	else
		ret = read_old_entries(header, &at, &dirs, lines);
	return ret ?: at.failed ? -EINVAL : 0;
}

struct line_machine {
	const struct line_header *header;
	const struct layout *layout;
	struct dwarf_lines *lines;
	struct hashmap starts; /* of the sequences that were kept */
	struct line_row row;
	size_t first_row; /* of the present sequence */
};

/* Of several rows at one address, the last covers its code. */
static int add_row(struct line_machine *machine)
{
	struct dwarf_lines *lines = machine->lines;

	if (lines->rows.len > machine->first_row &&
	    vec_last(&lines->rows)->elf_vaddr == machine->row.elf_vaddr)
		lines->rows.len--;
	return vec_push(&lines->rows, machine->row);
}

/* Linkers move a discarded sequence out of the code, and a folded one onto the first like it. */
static int end_sequence(struct line_machine *machine)
{
	struct dwarf_lines *lines = machine->lines;
	const struct line_row *first;
	bool is_kept = false;

	machine->row.file = SEQUENCE_END;
	if (add_row(machine))
		return -ENOMEM;
	first = &lines->rows.items[machine->first_row];
	if (first->file != SEQUENCE_END && layout_find(machine->layout, first->elf_vaddr) &&
	    !hashmap_put(&machine->starts, &first->elf_vaddr, &is_kept))
		return -ENOMEM;
	if (!is_kept)
		lines->rows.len = machine->first_row;
	machine->first_row = lines->rows.len;
	machine->row = (struct line_row){ .file = 1, .line = 1 };
	return 0;
}

static int run_extended(struct line_machine *machine, struct cursor *program)
{
	struct cursor operation = cursor_take(program, cursor_uleb(program));
	const uint8_t opcode = cursor_u8(&operation);

	if (opcode == DW_LNE_set_address)
		machine->row.elf_vaddr = cursor_uint(&operation, cursor_left(&operation));
	return opcode == DW_LNE_end_sequence ? end_sequence(machine) : 0;
}

static int run_opcode(struct line_machine *machine, struct cursor *program)
{
	const struct line_header *header = machine->header;
	const uint64_t step = header->instruction_bytes;
	const uint8_t opcode = cursor_u8(program);
	struct line_row *row = &machine->row;
	struct cursor count;
	uint64_t file;

	if (opcode >= header->opcode_base) {
		const int special = opcode - header->opcode_base;

		row->elf_vaddr += step * (uint64_t)(special / header->line_range);
		row->line += (uint32_t)(header->line_base + special % header->line_range);
		return add_row(machine);
	}
	switch (opcode) {
	case 0:
		return run_extended(machine, program);
	case DW_LNS_copy:
		return add_row(machine);
	case DW_LNS_advance_pc:
		row->elf_vaddr += step * cursor_uleb(program);
		return 0;
	case DW_LNS_const_add_pc:
		row->elf_vaddr += step * ((255U - header->opcode_base) / header->line_range);
		return 0;
	case DW_LNS_fixed_advance_pc:
		row->elf_vaddr += cursor_u16(program);
		return 0;
	case DW_LNS_advance_line:
		row->line += (uint32_t)cursor_sleb(program);
		return 0;
	case DW_LNS_set_file:
		file = cursor_uleb(program);
		row->file = (uint32_t)MIN(file, SEQUENCE_END - 1);
		return 0;
	default:
		count = cursor_at(header->operand_counts, opcode - 1U);
		for (size_t left = cursor_u8(&count); left; left--)
			cursor_uleb(program);
		return 0;
	}
}

/* A sequence may start where another ends. */
static int compare_rows(const void *a, const void *b)
{
	const struct line_row *left = a, *right = b;

	return COMPARE(left->elf_vaddr, right->elf_vaddr) ?: COMPARE(right->file, left->file);
}

static int run_program(const struct line_header *header, struct cursor program,
		       const struct layout *layout, struct dwarf_lines *lines)
{
	struct line_machine machine = { .header = header,
					.layout = layout,
					.lines = lines,
					.starts = HASHMAP_INIT(uint64_t, bool),
					.row = { .file = 1, .line = 1 } };
	int ret = 0;

	while (!ret && cursor_left(&program))
		ret = run_opcode(&machine, &program);
	if (!ret)
		ret = program.failed ? -EINVAL : end_sequence(&machine);
	hashmap_free(&machine.starts);
	if (!ret)
		vec_sort(&lines->rows, compare_rows);
	return ret;
}

int dwarf_lines_read(const struct elf_file *file, uint64_t table_off, const struct layout *layout,
		     struct dwarf_lines *lines)
{
	struct cursor table = cursor_at(elf_file_section_bytes(file, ".debug_line"), table_off);
	struct line_header header = {
		.strings = elf_file_section_bytes(file, ".debug_str"),
		.line_strings = elf_file_section_bytes(file, ".debug_line_str"),
		.offset_bytes = 4,
	};
	uint64_t size = cursor_u32(&table);
	int ret;

	if (size == UINT32_MAX)
		size = cursor_uint(&table, header.offset_bytes = 8);
	if (size > DWARF_LINE_TABLE_BYTES_MAX)
		return -EINVAL;
	table = cursor_take(&table, size);
	ret = read_header(&table, &header, lines) ?: run_program(&header, table, layout, lines);
	if (ret)
		dwarf_lines_free(lines);
	return ret;
}

void dwarf_lines_free(struct dwarf_lines *lines)
{
	vec_free(&lines->rows);
	vec_free(&lines->files);
}

bool dwarf_lines_find(const struct dwarf_lines *lines, uint64_t elf_vaddr, uint64_t *file_number,
		      uint32_t *line)
{
	const size_t after = vec_upper_bound(&lines->rows, elf_vaddr, elf_vaddr);

	if (!after || lines->rows.items[after - 1].file == SEQUENCE_END)
		return false;
	*file_number = lines->rows.items[after - 1].file;
	*line = lines->rows.items[after - 1].line;
	return true;
}

const struct dwarf_source_file *dwarf_lines_file(const struct dwarf_lines *lines, uint64_t number)
{
	return number < lines->files.len && *lines->files.items[number].name
		       ? &lines->files.items[number]
		       : NULL;
}

size_t dwarf_lines_bytes(const struct dwarf_lines *lines)
{
	return lines->rows.capacity * sizeof(struct line_row) +
	       lines->files.capacity * sizeof(struct dwarf_source_file);
}
