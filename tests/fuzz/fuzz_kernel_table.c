/* A table's file from the cache, with its checksum made right so that the other checks decide. */
#include <xxhash.h>

#include "fuzz.h"
#include "symbols/kernel/table.h"

#define CHECKSUM_OFF 8
#define SUMMED_OFF 16

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct ksym_table *table with_cleanup(ksym_table_freep) = NULL;
	struct ksym_table *slice with_cleanup(ksym_table_freep) = NULL;
	auto_close int fd = fuzz_fd(data, size);

	if (size > SUMMED_OFF) {
		uint64_t checksum = XXH3_64bits(data + SUMMED_OFF, size - SUMMED_OFF);

		FUZZ_CHECK(pwrite(fd, &checksum, sizeof(checksum), CHECKSUM_OFF) > 0);
	}
	if (ksym_table_map(fd, &table))
		return 0;
	for (uint32_t i = 0; i < table->parts.count; i++) {
		uint32_t found = ksym_table_find(table, table->parts.starts[i]);

		FUZZ_CHECK(found == (table->parts.entries[i].size_bytes ? i : KSYM_NONE));
		ksym_table_find_name(table, ksym_table_name(table, i), 0);
		FUZZ_CHECK(ksym_table_module_named(table, ksym_table_module(table, i)->name));
	}
	FUZZ_CHECK(!ksym_table_slice(table, ksym_table_module(table, 0), &slice));
	return 0;
}
