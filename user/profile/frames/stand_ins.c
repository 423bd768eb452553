#include "profile/frames/stand_ins.h"

#include "base/text/parse.h"
#include "base/text/text.h"

#define OFFSET_MARK "+0x"
#define NOTABLE_SHARE 0.01
#define SIDES 2

struct unnamed_file {
	uint64_t build;	   /* a hash of the first identity seen; 0 while there is none */
	bool has_no_build; /* some frame's is not known, as in folded text */
	bool builds_differ;
	bool has_moved; /* a notable stand-in is in only one of the profiles */
	bool is_in[SIDES];
	double share; /* of the samples that end in it, both profiles added */
};

struct stand_in {
	uint32_t file;
	double share[SIDES]; /* of the samples that pass through it; recursion counts again */
};

/* Number N of a string table is items[N - 1] of the list beside it. */
struct aligner {
	struct strtab file_names, names;
	VEC(struct unnamed_file) files;
	VEC(struct stand_in) stand_ins;
	u32_vec of_location[SIDES]; /* each location's stand-in, or 0 */
};

static void aligner_free(struct aligner *a)
{
	strtab_free(&a->file_names);
	strtab_free(&a->names);
	vec_free(&a->files);
	vec_free(&a->stand_ins);
	for (size_t side = 0; side < SIDES; side++)
		vec_free(&a->of_location[side]);
}

/* The length of FILE if `name` is "[FILE+0xOFFSET]", or else 0. */
static size_t file_length(const char *name)
{
	const char *mark = strrchr(name, '+'), *end = mark ? mark + 1 : NULL;
	uint64_t offset;

	if (*name != '[' || !mark || !starts_with(mark, OFFSET_MARK) || !scan_hex(&end, &offset) ||
	    strcmp(end, "]") != 0)
		return 0;
	return (size_t)(mark - name) - 1;
}

static uint64_t build_of(const struct profile *profile, const struct profile_location *location)
{
	const struct profile_mapping *mapping;
	const char *build_id;

	if (!location->mapping)
		return 0;
	mapping = &profile->mappings.items[location->mapping - 1];
	build_id = profile_string(profile, mapping->build_id);
	return *build_id ? hash_bytes(build_id, strlen(build_id)) : mapping->object_id;
}

static int note_location(struct aligner *a, const struct profile *profile, size_t side,
			 size_t index)
{
	const struct profile_location *location = &profile->locations.items[index];
	const char *name = profile_location_name(profile, location);
	uint32_t *id = &a->of_location[side].items[index], file_id;
	size_t len = file_length(name);
	struct unnamed_file *file;
	uint64_t build;

	if (!len)
		return 0;
	if (strtab_intern(&a->file_names, name + 1, len, &file_id) ||
	    strtab_intern_str(&a->names, name, id) ||
	    vec_resize(&a->files, MAX(a->files.len, file_id)) ||
	    vec_resize(&a->stand_ins, MAX(a->stand_ins.len, *id)))
		return -ENOMEM;
	a->stand_ins.items[*id - 1].file = file_id;
	file = &a->files.items[file_id - 1];
	build = build_of(profile, location);
	file->is_in[side] = true;
	file->has_no_build |= !build;
	file->builds_differ |= build && file->build && build != file->build;
	file->build = file->build ?: build;
	return 0;
}

static int note_side(struct aligner *a, const struct profile *profile, size_t side)
{
	if (vec_resize(&a->of_location[side], profile->locations.len))
		return -ENOMEM;
	for (size_t i = 0; i < profile->locations.len; i++) {
		if (note_location(a, profile, side, i))
			return -ENOMEM;
	}
	vec_for_each(sample, &profile->samples) {
		double share = (double)sample->count / (double)MAX(profile->total_count, 1);
		size_t depth;
		const uint32_t *stack = profile_stack(profile, sample->stack, &depth);

		for (size_t i = 0; a->stand_ins.len && i < depth; i++) {
			uint32_t id = a->of_location[side].items[stack[i] - 1];

			if (!id)
				continue;
			a->stand_ins.items[id - 1].share[side] += share;
			a->files.items[a->stand_ins.items[id - 1].file - 1].share += i ? 0 : share;
		}
	}
	return 0;
}

static bool is_other_build(const struct unnamed_file *file)
{
	return file->is_in[0] && file->is_in[1] &&
	       (file->builds_differ || (file->has_no_build && file->has_moved));
}

static int drop_offsets(const struct aligner *a, struct profile *profile, size_t side)
{
	struct buf name auto_buf = { 0 };

	for (uint32_t i = 0; i < profile->locations.len; i++) {
		uint32_t id = a->of_location[side].items[i], lines;
		uint32_t file = id ? a->stand_ins.items[id - 1].file : 0;
		struct profile_line line = { 0 };

		if (!file || !is_other_build(&a->files.items[file - 1]))
			continue;
		buf_truncate(&name, 0);
		buf_printf(&name, "[%s]", strtab_str(&a->file_names, file));
		if (buf_status(&name) ||
		    profile_add_function(profile, name.data, NULL, NULL, &line.function) ||
		    profile_add_lines(profile, &line, 1, &lines))
			return -ENOMEM;
		profile_name_location(profile, i + 1, lines, profile->locations.items[i].cause);
	}
	return 0;
}

int stand_ins_align(struct profile *before, struct profile *after, struct buf *files)
{
	struct aligner a with_cleanup(aligner_free) = { 0 };

	if (note_side(&a, before, 0) || note_side(&a, after, 1))
		return -ENOMEM;
	vec_for_each(stand_in, &a.stand_ins) {
		const double *share = stand_in->share;

		a.files.items[stand_in->file - 1].has_moved |=
			MIN(share[0], share[1]) == 0 && MAX(share[0], share[1]) >= NOTABLE_SHARE;
	}
	for (uint32_t id = 1; id <= a.files.len; id++) {
		const struct unnamed_file *file = &a.files.items[id - 1];

		if (is_other_build(file) && file->share >= NOTABLE_SHARE)
			buf_printf(files, "%s%s", files->len ? ", " : "",
				   strtab_str(&a.file_names, id));
	}
	return drop_offsets(&a, before, 0) ?: drop_offsets(&a, after, 1) ?: buf_status(files);
}
