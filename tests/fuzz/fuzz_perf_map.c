/* A perf map that is read in two parts, cut anywhere, gives the names that it gives whole. */
#include "fuzz.h"
#include "symbols/jit/perf_map.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct perf_map whole with_cleanup(perf_map_free) = { 0 };
	struct perf_map grown with_cleanup(perf_map_free) = { 0 };
	size_t cut = size ? data[size - 1] * size / 256 : 0;
	auto_close int fd = fuzz_fd(data, cut);

	FUZZ_CHECK(!perf_map_update(&grown, fd, size, 1));
	FUZZ_CHECK(pwrite(fd, data + cut, size - cut, (off_t)cut) >= 0);
	FUZZ_CHECK(!perf_map_update(&grown, fd, size, 2) && !perf_map_update(&whole, fd, size, 2));
	FUZZ_CHECK(whole.entries == grown.entries);
	for (uint64_t addr = 0; addr < 0x200; addr += 7) {
		struct code_match a, b;
		bool found = code_table_find(&whole.table, addr, 3, &a);

		FUZZ_CHECK(found == code_table_find(&grown.table, addr, 3, &b));
		FUZZ_CHECK(!found || (a.start == b.start && !strcmp(a.name, b.name)));
	}
	perf_map_restart(&grown);
	FUZZ_CHECK(!ftruncate(fd, (off_t)cut) && !perf_map_update(&grown, fd, size, 3));
	return 0;
}
