#include "agent/own_memory.h"

#include <fcntl.h>
#include <malloc.h>

#include "base/io/file.h"
#include "base/text/parse.h"

/* A block of this size is a mapping of its own, and so goes back as soon as it is freed. */
#define MAPPED_BLOCK_BYTES MIB
#define FREE_TOP_BYTES_MAX (4 * MIB)

struct own_memory own_memory_read(void)
{
	const uint64_t page_bytes = (uint64_t)getpagesize();
	uint64_t size, resident, of_files;
	char text[128] = "";
	const char *rest = text;

	file_read_text(AT_FDCWD, "/proc/self/statm", text, sizeof(text));
	if (!scan_dec(&rest, &size) || *rest++ != ' ' || !scan_dec(&rest, &resident) ||
	    *rest++ != ' ' || !scan_dec(&rest, &of_files))
		return (struct own_memory){ 0 };
	return (struct own_memory){ resident * page_bytes, (resident - of_files) * page_bytes };
}

void own_memory_set_up(void)
{
	mallopt(M_MMAP_THRESHOLD, MAPPED_BLOCK_BYTES);
	mallopt(M_TRIM_THRESHOLD, FREE_TOP_BYTES_MAX);
	/* The threads work in turn, so each can use what another has freed. */
	mallopt(M_ARENA_MAX, 1);
}

bool own_memory_trim(uint64_t *trimmed_bytes)
{
	const uint64_t bytes = own_memory_read().anonymous_bytes;

	if (bytes && bytes < *trimmed_bytes + OWN_MEMORY_SLACK_BYTES) {
		*trimmed_bytes = MIN(*trimmed_bytes, bytes);
		return false;
	}
	malloc_trim(0);
	*trimmed_bytes = own_memory_read().anonymous_bytes;
	return true;
}
