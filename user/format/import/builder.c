#include "format/import/builder.h"

#include "base/text/text.h"

#define MAX_NAME_BYTES (2 * GIB)

struct builder builder_over(struct profile *profile, struct error *err)
{
	profile->meta.is_partial = true;
	return (struct builder){ .profile = profile, .err = err };
}

void builder_free(struct builder *builder)
{
	vec_free(&builder->stack);
	vec_free(&builder->inlined);
}

int builder_set_source(struct builder *builder, const char *type, const char *unit,
		       enum profile_measure measure)
{
	struct profile_source *source = &builder->profile->meta.sources[0];

	source->measure = measure;
	return profile_add_string(builder->profile, type, &source->type)
		       ?: profile_add_string(builder->profile, unit, &source->unit);
}

static int check_depth(const struct builder *builder)
{
	if (builder->stack.len + builder->inlined.len <= READ_MAX_DEPTH)
		return 0;
	return error_set(builder->err, -E2BIG, "a stack has more than %d frames, the limit",
			 READ_MAX_DEPTH);
}

static int add_line(struct builder *builder, const struct named_frame *frame)
{
	struct profile_line line = { .line = frame->line };

	return profile_add_function(builder->profile,
				    *frame->name ? frame->name : FRAME_NAME_UNKNOWN, NULL,
				    frame->file, &line.function)
		       ?: vec_push(&builder->inlined, line);
}

int builder_add_inlined(struct builder *builder, const char *name)
{
	return add_line(builder, &(struct named_frame){ .name = name }) ?: check_depth(builder);
}

int builder_add_location(struct builder *builder, const struct named_frame *frame, uint32_t *id)
{
	struct profile *profile = builder->profile;
	struct profile_location location = { .kind = frame->kind };
	struct profile_mapping mapping = { 0 };

	if (frame->module && (profile_add_string(profile, frame->module, &mapping.path) ||
			      profile_add_mapping(profile, &mapping, &location.mapping)))
		return -ENOMEM;
	if ((frame->name && add_line(builder, frame)) ||
	    profile_add_lines(profile, builder->inlined.items, builder->inlined.len,
			      &location.lines))
		return -ENOMEM;
	builder->inlined.len = 0;
	return profile_add_location(profile, &location, id);
}

int builder_push(struct builder *builder, uint32_t location)
{
	return vec_push(&builder->stack, location) ?: check_depth(builder);
}

int builder_push_frame(struct builder *builder, const struct named_frame *frame)
{
	uint32_t location;

	return builder_add_location(builder, frame, &location) ?: builder_push(builder, location);
}

static size_t name_bytes(const struct profile *profile, uint32_t location)
{
	size_t count;
	const struct profile_line *line =
		profile_lines(profile, profile->locations.items[location - 1].lines, &count);
	const struct profile_function *function = &profile->functions.items[line->function - 1];

	return strtab_size(&profile->strings, function->name) +
	       strtab_size(&profile->strings, function->file);
}

int builder_end_stack(struct builder *builder, uint32_t *id)
{
	struct profile *profile = builder->profile;
	const uint32_t new_id = strtab_count(&profile->stacks);

	if (profile_add_stack(profile, builder->stack.items, builder->stack.len, id))
		return -ENOMEM;
	for (size_t i = 0; *id == new_id && i < builder->stack.len; i++)
		builder->name_bytes += name_bytes(profile, builder->stack.items[i]);
	builder->frames += builder->stack.len;
	builder->stack.len = 0;
	if (builder->frames <= READ_MAX_FRAMES && builder->name_bytes <= MAX_NAME_BYTES)
		return 0;
	return error_set(builder->err, -E2BIG,
			 "its stacks have more than %d frames or %d GiB of names, the limit",
			 READ_MAX_FRAMES, (int)(MAX_NAME_BYTES / GIB));
}

int builder_add_timed(struct builder *builder, const struct profile_sample *sample,
		      uint64_t time_ns, uint16_t cpu)
{
	struct profile *profile = builder->profile;
	const int ret = profile_add_sample(profile, sample);
	const struct timeline_event event = {
		.time_ns = time_ns,
		.weight = sample->weight,
		.cpu = cpu,
		.sample = profile->latest_sample,
		.count = 1,
	};

	return ret ?: timeline_add(profile, event);
}

enum frame_kind frame_cut_suffix(char *name)
{
	const enum frame_kind kind = ends_with(name, "_[k]")   ? FRAME_KERNEL
				     : ends_with(name, "_[j]") ? FRAME_JIT
							       : FRAME_USER;

	if (kind != FRAME_USER)
		name[strlen(name) - strlen("_[k]")] = '\0';
	return kind;
}

void frame_cut_offset(char *name)
{
	char *plus = strrchr(name, '+');
	uint64_t offset;

	if (plus && plus > name &&
	    (starts_with(plus, "+0x") ? parse_hex(plus + 1, &offset)
				      : parse_dec(plus + 1, &offset)))
		*plus = '\0';
}

/* A path may end in " (deleted)", and a C++ name in its parameters. */
char *frame_cut_module(char *frame)
{
	char *end = frame + strlen(frame), *open = end;
	size_t depth = 0;

	if (!ends_with(frame, ")"))
		return NULL;
	do {
		open--;
		depth += *open == ')';
		depth -= *open == '(';
	} while (depth && open > frame);
	if (depth || (open > frame && open[-1] != ' '))
		return NULL;
	*(open > frame ? open - 1 : open) = end[-1] = '\0';
	return open + 1;
}
