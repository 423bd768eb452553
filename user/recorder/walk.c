#include "recorder/walk.h"

/* The sample and the frames follow it. */
struct kept_walk {
	struct walk walk;
	size_t refs;
};

struct walk *walk_keep(const struct walk *walk)
{
	const size_t sample_bytes =
		(size_t)((const char *)sample_stack(walk->sample) - (const char *)walk->sample);
	const size_t frame_bytes = walk->user.count * sizeof(*walk->user.frames);
	struct kept_walk *kept = malloc(sizeof(*kept) + sample_bytes + frame_bytes);
	struct sample_record *sample;

	if (!kept)
		return NULL;
	sample = memcpy(kept + 1, walk->sample, sample_bytes);
	sample->stack_bytes = 0;
	*kept = (struct kept_walk){ *walk, 1 };
	kept->walk.sample = sample;
	if (frame_bytes)
		kept->walk.user.frames =
			memcpy((char *)sample + sample_bytes, walk->user.frames, frame_bytes);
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
