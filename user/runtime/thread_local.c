#include "runtime/thread_local.h"

#define READER_BYTES_MAX 128

/* Moves past these bytes, if the cursor stands at them. */
#define TAKE(code, bytes) take(code, bytes, sizeof(bytes) - 1)
#define PASS(code, bytes) pass(code, bytes, sizeof(bytes) - 1)

static bool take(struct cursor *code, const char *bytes, size_t size)
{
	struct cursor rest = *code;
	const void *found = cursor_bytes(&rest, size);

	if (!found || memcmp(found, bytes, size) != 0)
		return false;
	*code = rest;
	return true;
}

/* Moves past their next occurrence, if there is one. */
static bool pass(struct cursor *code, const char *bytes, size_t size)
{
	for (struct cursor rest = *code; cursor_left(&rest); cursor_skip(&rest, 1)) {
		if (take(&rest, bytes, size)) {
			*code = rest;
			return true;
		}
	}
	return false;
}

static int64_t take_operand(struct cursor *code)
{
	return (int32_t)cursor_u32(code);
}

/* mov OFFSET(%rax), to any register */
static bool add_load_offset(struct cursor *code, __s64 *offset)
{
	const uint8_t prefix = cursor_u8(code), opcode = cursor_u8(code), form = cursor_u8(code);

	if ((prefix & ~4) != 0x48 || opcode != 0x8b || form & 7 || form >> 6 == 3)
		return false;
	if (form >> 6)
		*offset += form >> 6 == 1 ? (int8_t)cursor_u8(code) : take_operand(code);
	return !code->failed;
}

/* The code stands in `lea INDEX(%rip), %rdi`, before the operand. */
static bool find_in_library(struct cursor code, uint64_t end_vaddr,
			    struct thread_local_place *place)
{
	const int64_t distance = take_operand(&code);

	place->index_addr = end_vaddr - cursor_left(&code) + (uint64_t)distance;
	/* The call has padding, which a linker may use. */
	while (TAKE(&code, "\x66") || TAKE(&code, "\x48"))
		;
	if (!TAKE(&code, "\xe8") && !TAKE(&code, "\xff\x15"))
		return false;
	cursor_skip(&code, sizeof(int32_t));
	return add_load_offset(&code, &place->offset);
}

/* The code stands in `mov %fs:OFFSET, %rax`, before the operand. 0 gives the thread pointer. */
static bool find_in_program(struct cursor code, struct thread_local_place *place)
{
	place->offset = take_operand(&code);
	if (place->offset)
		return place->offset < 0;
	if (TAKE(&code, "\x48\x8d\x80")) /* lea OFFSET(%rax), %rax */
		place->offset = take_operand(&code);
	return add_load_offset(&code, &place->offset) && place->offset < 0;
}

bool thread_local_find(const struct elf_file *file, const Elf64_Sym *reader,
		       struct thread_local_place *place)
{
	const uint64_t size = MIN(reader->st_size, READER_BYTES_MAX);
	struct cursor bytes = elf_file_at_vaddr(file, reader->st_value);
	struct cursor code = cursor_take(&bytes, size);
	struct cursor names = elf_file_section_bytes(file, ".dynstr");

	/* An entry has two words in glibc, and one in musl. */
	*place = (struct thread_local_place){ .entry_bytes = PASS(&names, "GLIBC_2") ? 16 : 8 };
	if (file->header.e_machine != EM_X86_64)
		return false;
	if (PASS(&code, "\x48\x8d\x3d"))
		return find_in_library(code, reader->st_value + size, place);
	return PASS(&code, "\x64\x48\x8b\x04\x25") && find_in_program(code, place);
}

bool thread_local_find_by_offset(const struct elf_file *file, const Elf64_Sym *function,
				 struct thread_local_place *place)
{
	const uint64_t size = MIN(function->st_size, READER_BYTES_MAX);
	struct cursor bytes = elf_file_at_vaddr(file, function->st_value);
	struct cursor code = cursor_take(&bytes, size);
	int64_t distance;

	*place = (struct thread_local_place){ 0 };
	if (file->header.e_machine != EM_X86_64)
		return false;
	/* In a program, the linker has turned the load from the GOT into `mov $OFFSET, %rax`. */
	if (PASS(&code, "\x48\xc7\xc0")) {
		place->offset = take_operand(&code);
		return place->offset < 0;
	}
	if (!PASS(&code, "\x48\x8b\x05")) /* mov ENTRY(%rip), %rax */
		return false;
	distance = take_operand(&code);
	place->offset_addr = function->st_value + size - cursor_left(&code) + (uint64_t)distance;
	return !code.failed;
}
