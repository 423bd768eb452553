#include "recorder/walk.h"

/* The sample and the frames follow it. */
struct kept_walk {
	struct walk walk;
	size_t refs;
};

static void *append(char **end, const void *data, size_t size)
{
	*end += size;
	return size ? memcpy(*end - size, data, size) : NULL;
}

struct walk *walk_keep(const struct walk *walk)
{
	const size_t sample_bytes = sample_frames_bytes(walk->sample);
	const size_t frame_bytes = walk->user.count * sizeof(*walk->user.frames);
	const size_t named_bytes = walk->named.count * sizeof(*walk->named.frames);
	struct kept_walk *kept = malloc(sizeof(*kept) + sample_bytes + frame_bytes + named_bytes +
					walk->named.text_bytes);
	struct sample_record *sample;
	char *end;

	if (!kept)
		return NULL;
	*kept = (struct kept_walk){ *walk, 1 };
	sample = (struct sample_record *)(kept + 1);
	sample_copy_frames(sample, walk->sample);
	end = (char *)sample + sample_bytes;
	kept->walk.sample = sample;
	kept->walk.user.frames = append(&end, walk->user.frames, frame_bytes);
	kept->walk.named.frames = append(&end, walk->named.frames, named_bytes);
	kept->walk.named.text = append(&end, walk->named.text, walk->named.text_bytes);
	process_ref(walk->process);
	if (walk->jit)
		jit_source_ref(walk->jit);
	return &kept->walk;
}

struct walk *walk_ref(struct walk *walk)
{
	if (walk)
		((struct kept_walk *)walk)->refs++;
	return walk;
}

void walk_unref(struct walk *walk)
{
	if (!walk || --((struct kept_walk *)walk)->refs)
		return;
	process_free(walk->process);
	if (walk->jit)
		jit_source_unref(walk->jit);
	free(walk);
}
