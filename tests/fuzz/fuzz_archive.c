/* The search for a library inside a zip or another file. */
#include "fuzz.h"
#include "object/archive.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const struct cursor file = cursor_over(data, size);
	struct archive_member member, again;

	for (uint64_t file_off = 0; file_off < size + 8192; file_off += 4096) {
		if (!archive_find_at(file, file_off, &member))
			continue;
		FUZZ_CHECK(member.start_off <= file_off && member.size &&
			   member.start_off + member.size <= size);
		if (archive_find_named(file, member.suffix, &again))
			FUZZ_CHECK(again.start_off + again.size <= size);
	}
	return 0;
}
