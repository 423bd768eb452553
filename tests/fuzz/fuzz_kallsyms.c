/* kallsyms text gives a table that passes the checks of a saved one, and finds its own symbols. */
#include "fuzz.h"
#include "symbols/kernel/kallsyms.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct ksym_table *table with_cleanup(ksym_table_freep) = NULL;
	struct ksym_table *saved with_cleanup(ksym_table_freep) = NULL;
	auto_close int fd = -1;

	if (kallsyms_read_file(fuzz_file("kallsyms", cursor_over(data, size)), &table, NULL))
		return 0;
	fd = fuzz_fd(table->image, table->image_bytes);
	FUZZ_CHECK(!ksym_table_map(fd, &saved));
	for (uint32_t i = 0; i < saved->parts.count; i++) {
		uint64_t size_bytes = saved->parts.entries[i].size_bytes;

		FUZZ_CHECK(ksym_table_find_name(saved, ksym_table_name(saved, i), i) == i);
		FUZZ_CHECK(!size_bytes ||
			   ksym_table_find(saved, saved->parts.starts[i] + size_bytes - 1) == i);
	}
	return 0;
}
