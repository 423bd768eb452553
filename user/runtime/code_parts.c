#include "runtime/code_parts.h"

#include "object/fde_table.h"

#define PART_BYTES_MAX MIB /* CPython's largest function has under a tenth of it */
#define SECTION_BYTES_MAX (64 * MIB)

/* Instructions that end with 32 bits of distance or address, by the bytes just before those. */
#define IS_JUMP(at) ((at)[-1] == 0xe9 || ((at)[-2] == 0x0f && (at)[-1] >> 4 == 8))
#define IS_CALL(at) ((at)[-1] == 0xe8)
#define IS_RELATIVE_LEA(at) ((at)[-2] == 0x8d && ((at)[-1] & 0xc7) == 0x05)
#define IS_MOVE_TO_FIRST_ARGUMENT(at) ((at)[-1] == 0xbf)
#define OPCODE_BYTES 2

static int64_t operand_at(const uint8_t *at)
{
	int32_t operand;

	memcpy(&operand, at, sizeof(operand));
	return operand;
}

static struct code_part part_at(struct fde_table *table, uint64_t elf_vaddr)
{
	struct fde fde;

	return fde_table_find(table, elf_vaddr, &fde) ? (struct code_part){ 0 }
						      : (struct code_part){ fde.start, fde.end };
}

/*
 * The other part into whose middle most jumps go. Instructions are not decoded, so a few bytes only
 * look like jumps, and a majority vote overrules those.
 */
static struct code_part jumped_into(const struct elf_file *file, struct fde_table *table,
				    struct code_part from)
{
	struct cursor bytes = elf_file_at_vaddr(file, from.start);
	const size_t size = MIN(from.end - from.start, PART_BYTES_MAX);
	const uint8_t *code = cursor_bytes(&bytes, size);
	struct code_part leader = { 0 };
	size_t lead = 0;

	for (size_t i = OPCODE_BYTES; code && i + 4 <= size; i++) {
		const uint64_t target = from.start + i + 4 + (uint64_t)operand_at(code + i);
		struct code_part part;

		if (!IS_JUMP(code + i) || code_part_holds(from, target))
			continue;
		part = code_part_holds(leader, target) ? leader : part_at(table, target);
		if (!part.end || part.start == target)
			continue;
		if (!lead)
			leader = part;
		lead = part.start == leader.start ? lead + 1 : lead - 1;
	}
	return leader;
}

struct code_parts code_parts_find(const struct elf_file *file, uint64_t elf_vaddr)
{
	struct fde_table *table with_cleanup(fde_table_closep) = NULL;
	struct code_parts found = { 0 };
	struct code_part other;

	if (fde_table_open(file, &table))
		return found;
	found.parts[0] = part_at(table, elf_vaddr);
	if (file->header.e_machine != EM_X86_64)
		return found;
	other = jumped_into(file, table, found.parts[0]);
	if (other.end && jumped_into(file, table, other).start == found.parts[0].start)
		found.parts[1] = other;
	return found;
}

size_t code_parts_find_callees(const struct elf_file *file, struct code_part caller,
			       struct code_part *found, size_t max)
{
	struct fde_table *table with_cleanup(fde_table_closep) = NULL;
	struct cursor bytes = elf_file_at_vaddr(file, caller.start);
	const size_t size = MIN(caller.end - caller.start, PART_BYTES_MAX);
	const uint8_t *code = cursor_bytes(&bytes, size);
	size_t count = 0;

	if (!code || file->header.e_machine != EM_X86_64 || fde_table_open(file, &table))
		return 0;
	for (size_t i = OPCODE_BYTES; count < max && i + 4 <= size; i++) {
		const uint64_t target = caller.start + i + 4 + (uint64_t)operand_at(code + i);
		size_t same = 0;

		if ((!IS_CALL(code + i) && !IS_JUMP(code + i)) || code_part_holds(caller, target))
			continue;
		found[count] = part_at(table, target);
		while (found[same].start != found[count].start)
			same++;
		count += same == count && found[count].end && found[count].start == target;
	}
	return count;
}

/* NULL if the file has no such section, or a huge one. */
static const uint8_t *section_data(const struct elf_file *file, const char *name, GElf_Shdr *header)
{
	struct cursor bytes = elf_file_section_bytes(file, name);

	return elf_file_section(file, name, header) && header->sh_size <= SECTION_BYTES_MAX
		       ? cursor_bytes(&bytes, header->sh_size)
		       : NULL;
}

void code_parts_find_users(const struct elf_file *file, const char *string,
			   struct code_parts *users, size_t max)
{
	GElf_Shdr data_header, header;
	const uint8_t *data = section_data(file, ".rodata", &data_header);
	const uint8_t *code = section_data(file, ".text", &header);
	const uint8_t *found =
		data && code && file->header.e_machine == EM_X86_64
			? memmem(data, data_header.sh_size, string, strlen(string) + 1)
			: NULL;
	const uint64_t wanted = found ? data_header.sh_addr + (uint64_t)(found - data) : 0;
	size_t count = 0;

	for (size_t i = OPCODE_BYTES; found && count < max && i + 4 <= header.sh_size; i++) {
		const uint64_t operand = (uint64_t)operand_at(code + i), addr = header.sh_addr + i;
		const bool is_use = (operand == wanted && IS_MOVE_TO_FIRST_ARGUMENT(code + i)) ||
				    (addr + 4 + operand == wanted && IS_RELATIVE_LEA(code + i));

		if (is_use && !(count && code_parts_hold(&users[count - 1], addr)))
			users[count++] = code_parts_find(file, addr);
	}
}

struct code_parts code_parts_of_symbol(const struct elf_file *file, const Elf64_Sym *symbol)
{
	struct code_parts code = code_parts_find(file, symbol->st_value);

	/* A file without unwind tables still has the symbol. */
	if (!code.parts[0].end)
		code.parts[0] =
			(struct code_part){ symbol->st_value, symbol->st_value + symbol->st_size };
	return code;
}
