#include "resolve/frames.h"

#include <inttypes.h>

#include "base/io/file.h"
#include "base/text/text.h"
#include "symbols/elf/demangle.h"

int frames_name_location(struct profile *profile, uint32_t location, const struct symbol *symbol)
{
	VEC(struct profile_line) lines auto_vec = { 0 };
	auto_buf struct buf readable = { 0 };
	uint32_t id;

	for (size_t i = 0; i < symbol->frame_count; i++) {
		const struct symbol_frame *frame = &symbol->frames[i];

		if (profile_add_function(profile, demangle(frame->name, &readable), frame->name,
					 frame->file, &id) ||
		    vec_push(&lines, (struct profile_line){ id, frame->line }))
			return -ENOMEM;
	}
	if (profile_add_lines(profile, lines.items, lines.len, &id))
		return -ENOMEM;
	profile_name_location(profile, location, id, CAUSE_NONE);
	return 0;
}

int frames_stand_in(struct profile *profile, uint32_t location, const char *path, uint64_t address,
		    enum cause cause)
{
	bool is_bracketed = starts_with(path, "[") && ends_with(path, "]");
	const char *file = is_bracketed ? path + 1 : path_base(path);
	auto_buf struct buf name = { 0 };
	struct profile_line line = { 0 };
	uint32_t id;

	buf_printf(&name, "[%.*s+0x%" PRIx64 "]", (int)(strlen(file) - is_bracketed), file,
		   address);
	if (name.failed || profile_add_function(profile, name.data, NULL, NULL, &line.function) ||
	    profile_add_lines(profile, &line, 1, &id))
		return -ENOMEM;
	profile_name_location(profile, location, id, cause);
	return 0;
}
