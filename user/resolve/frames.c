#include "resolve/frames.h"

#include <inttypes.h>

#include "base/io/file.h"
#include "base/text/text.h"
#include "symbols/demangle/demangle.h"

int frames_add_lines(struct profile *profile, const struct symbol *symbol, bool has_linker_names,
		     uint32_t *lines)
{
	/* An interpreter's frames come here for every sample, so the usual case takes no heap. */
	struct profile_line few[8], *list = few;
	auto_free struct profile_line *many = NULL;
	auto_buf struct buf readable = { 0 };

	if (symbol->frame_count > ARRAY_SIZE(few))
		list = many = calloc(symbol->frame_count, sizeof(*many));
	if (!list)
		return -ENOMEM;
	for (size_t i = 0; i < symbol->frame_count; i++) {
		const struct symbol_frame *frame = &symbol->frames[i];
		const char *linker_name = has_linker_names ? frame->name : NULL;

		list[i] = (struct profile_line){ .line = frame->line };
		if (profile_add_function_at(
			    profile, linker_name ? demangle(linker_name, &readable) : frame->name,
			    linker_name, frame->file, frame->start_line, &list[i].function))
			return -ENOMEM;
	}
	return profile_add_lines(profile, list, symbol->frame_count, lines);
}

enum cause frames_cause_of(const struct symbol *symbol, enum frame_kind kind)
{
	const char *name = symbol->frame_count ? symbol->frames[0].name : "";

	if (kind == FRAME_JIT && !strcmp(name, "Interpreter"))
		return CAUSE_INTERPRETED;
	/* V8 has it as a symbol, and in its perf map. */
	return starts_with(name, "Builtin") && strstr(name, "InterpreterEntryTrampoline")
		       ? CAUSE_INTERPRETED
		       : CAUSE_NONE;
}

int frames_name_location(struct profile *profile, uint32_t location, const struct symbol *symbol)
{
	uint32_t lines;

	if (frames_add_lines(profile, symbol, true, &lines))
		return -ENOMEM;
	profile_name_location(profile, location, lines, frames_cause_of(symbol, FRAME_USER));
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
