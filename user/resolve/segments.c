#include "resolve/segments.h"

#include <inttypes.h>

#include "base/container/buf.h"
#include "base/text/parse.h"

#define SEGMENTS_MAX 16

int segments_note(struct profile *profile, uint32_t mapping, const struct elf_file *binary)
{
	auto_buf struct buf text = { 0 };
	size_t count = 0;

	vec_for_each(segment, &binary->segments)
		if (segment->p_type == PT_LOAD && segment->p_flags & PF_X && count++ < SEGMENTS_MAX)
			buf_printf(&text, "%s%" PRIx64 "+%" PRIx64 "@%" PRIx64, text.len ? "," : "",
				   segment->p_offset, segment->p_filesz, segment->p_vaddr);
	return buf_status(&text)
		       ?: profile_add_string(profile, buf_str(&text),
					     &profile->mappings.items[mapping - 1].segments);
}

static bool scan_segment(const char **text, uint64_t *start_off, struct code_range *range)
{
	uint64_t size;

	if (!scan_hex(text, start_off) || *(*text)++ != '+' || !scan_hex(text, &size) ||
	    *(*text)++ != '@' || !scan_hex(text, &range->start))
		return false;
	range->end = range->start + size;
	return true;
}

struct code_range segments_first(const char *text)
{
	struct code_range range;
	uint64_t start_off;

	return scan_segment(&text, &start_off, &range) ? range : (struct code_range){ 0 };
}

bool segments_to_vaddr(const char *text, uint64_t file_off, uint64_t *elf_vaddr)
{
	struct code_range range;
	uint64_t start_off;

	for (size_t i = 0; i < SEGMENTS_MAX && scan_segment(&text, &start_off, &range); i++) {
		if (file_off - start_off < range.end - range.start) {
			*elf_vaddr = file_off - start_off + range.start;
			return true;
		}
		if (*text++ != ',')
			break;
	}
	return false;
}
