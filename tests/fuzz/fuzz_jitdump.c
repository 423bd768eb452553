/* A jitdump file, read in slices. */
#include "fuzz.h"
#include "symbols/jit/jitdump.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct jitdump dump with_cleanup(jitdump_free) = { 0 };
	auto_close int fd = fuzz_fd(data, size);
	struct code_match match;

	while (!jitdump_update(&dump, fd, 1, 1000) && dump.is_behind)
		;
	for (uint64_t addr = 0; addr < 0x200; addr += 7)
		if (code_table_find(&dump.table, addr, addr % 5, &match))
			FUZZ_CHECK(*match.name && match.start <= addr &&
				   (!match.file || strlen(match.file) < size));
	return 0;
}
