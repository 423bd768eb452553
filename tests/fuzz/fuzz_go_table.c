/* An ELF file whose Go functions are looked up, with their lines and inlined calls. */
#include "elf_mutator.h"
#include "object/go_table.h"

#define FUNCTIONS_MAX 16

static void look_up(const struct go_table *table, uint64_t elf_vaddr)
{
	struct go_function function;
	struct go_call calls[3];
	size_t count;

	if (!go_table_find(table, elf_vaddr, &function))
		return;
	FUZZ_CHECK(function.start <= elf_vaddr && elf_vaddr < function.end);
	count = go_table_calls(table, &function, elf_vaddr, calls, ARRAY_SIZE(calls));
	FUZZ_CHECK(count && count <= ARRAY_SIZE(calls) && calls[count - 1].name == function.name);
	for (size_t i = 0; i < count; i++)
		FUZZ_CHECK(strlen(calls[i].name) + strlen(calls[i].file));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct elf_file *file with_cleanup(elf_file_closep) = fuzz_elf(data, size);
	struct go_function function;
	struct go_table table;

	if (!file || !go_table_open(file, &table))
		return 0;
	for (uint64_t i = 0; i < FUNCTIONS_MAX && go_table_at(&table, i, &function); i++)
		for (uint64_t offset = 0; offset < 32; offset += 5)
			look_up(&table, function.start + offset);
	return 0;
}
