#include "symbols/namer.h"

struct namer *namer_ref(struct namer *namer)
{
	if (namer)
		atomic_fetch_add(&namer->references, 1);
	return namer;
}

void namer_unref(struct namer *namer)
{
	if (namer && atomic_fetch_sub(&namer->references, 1) == 1)
		namer->ops->free(namer);
}

enum cause namer_lookup(struct namer *namer, uint64_t address, uint64_t time_ns,
			struct naming *naming)
{
	*naming = (struct naming){ .frames = naming->frames, .text = naming->text };
	return namer->ops->lookup(namer, address, time_ns, naming);
}

bool namer_find(struct namer *namer, const char *name, uint64_t from, uint64_t *address)
{
	return namer->ops->find && namer->ops->find(namer, name, from, address);
}

void namer_tend(struct namer *namer, bool settle)
{
	if (namer->ops->tend)
		namer->ops->tend(namer, settle);
}

/* Copies a string to `*room`, and moves that past it. NULL and "" give NULL. */
static const char *copy_text(char **room, const char *text)
{
	char *copy = *room;

	if (!text || !*text)
		return NULL;
	*room = stpcpy(copy, text) + 1;
	return copy;
}

enum cause naming_copy_frames(struct naming *naming, const struct symbol_frame *frames,
			      size_t count)
{
	size_t text_bytes = 0;
	char *room;

	for (size_t i = 0; i < count; i++)
		text_bytes += strlen(frames[i].name) + strlen(frames[i].file ?: "") + 2;
	room = buf_reserve(&naming->text, text_bytes);
	if (!room || vec_resize(&naming->frames, count)) {
		buf_free(&naming->text);
		return CAUSE_OUT_OF_MEMORY;
	}
	for (size_t i = 0; i < count; i++) {
		struct symbol_frame *copy = &naming->frames.items[i];

		*copy = frames[i];
		copy->name = copy_text(&room, frames[i].name) ?: "";
		copy->file = copy_text(&room, frames[i].file);
	}
	naming->symbol.name = vec_last(&naming->frames)->name;
	naming->symbol.frames = naming->frames.items;
	naming->symbol.frame_count = count;
	return CAUSE_NONE;
}

void naming_free(struct naming *naming)
{
	vec_free(&naming->frames);
	buf_free(&naming->text);
}
