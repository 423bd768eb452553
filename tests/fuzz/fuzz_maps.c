/* Lines of /proc/PID/maps, laid over one another. */
#include "fuzz.h"
#include "proc/maps.h"
#include "proc/process.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct process *process with_cleanup(process_freep) = process_new(1, 1);
	char *rest = fuzz_text(data, size), *line;
	struct map_entry entry;
	uint64_t end = 0;

	while ((line = strsep(&rest, "\n"))) {
		if (!maps_parse_line(line, &entry))
			continue;
		FUZZ_CHECK(map_entry_path_length(&entry) <= strlen(entry.name));
		FUZZ_CHECK(map_entry_kind(&entry) != MAP_KIND_FILE || entry.name[0] == '/');
		FUZZ_CHECK(!process_map(process, &(struct mapping){ .start = entry.start,
								    .end = entry.end,
								    .file_off = entry.file_off }));
		FUZZ_CHECK(process_find_mapping(process, entry.end - 1)->start == entry.start);
	}
	vec_for_each(mapping, &process->mappings) {
		FUZZ_CHECK(end <= mapping->start && mapping->start < mapping->end);
		end = mapping->end;
	}
	return 0;
}
