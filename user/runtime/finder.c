#include "runtime/finder.h"

#include "base/io/file.h"
#include "runtime/python/python.h"

const struct interp_language *const interp_languages[] = {
	[INTERP_PYTHON] = &python_language,
};

bool interp_is_likely(const char *path)
{
	for (size_t i = 0; i < INTERP_LANGUAGES; i++) {
		if (interp_languages[i]->is_likely(path_base(path)))
			return true;
	}
	return false;
}

void interp_finder_init(struct interp_finder *finder)
{
	finder->images = HASHMAP_INIT(uint64_t, struct interp_image);
}

void interp_finder_free(struct interp_finder *finder)
{
	hashmap_free(&finder->images);
}

static void note_extent(const struct elf_file *file, struct interp_image *image)
{
	image->start = UINT64_MAX;
	vec_for_each(segment, &file->segments) {
		if (segment->p_type != PT_LOAD)
			continue;
		image->start = MIN(image->start, segment->p_vaddr);
		image->end = MAX(image->end, segment->p_vaddr + segment->p_filesz);
	}
}

static void probe(struct object *object, struct interp_image *image)
{
	struct elf_file *file with_cleanup(elf_file_closep) = NULL;

	if (object_open_elf(object, &file))
		return;
	for (uint32_t kind = 0; kind < INTERP_LANGUAGES; kind++) {
		struct interp_image found = { .language = interp_languages[kind],
					      .layout.kind = kind,
					      .object_id = object->id };

		if (found.language->probe(file, path_base(object->path), &found) &&
		    elf_file_vaddr_to_off(file, found.eval_start, &found.eval_file_off)) {
			note_extent(file, &found);
			*image = found;
			return;
		}
	}
}

static const struct interp_image *image_of(struct interp_finder *finder, struct object *object)
{
	struct interp_image *image = hashmap_get(&finder->images, &object->id);

	if (image)
		return image;
	if (finder->images.len >= INTERP_FILES_MAX)
		hashmap_clear(&finder->images);
	image = hashmap_put(&finder->images, &object->id, NULL);
	if (image)
		probe(object, image);
	return image;
}

static void relocate(struct interp_image *image, const struct mapping *mapping)
{
	const uint64_t bias =
		mapping->start + (image->eval_file_off - mapping->file_off) - image->eval_start;
	const uint64_t identity[] = { image->object_id, bias };

	image->layout.identity = hash_bytes(identity, sizeof(identity));
	image->layout.root_addr += bias;
	image->eval_start += bias;
	image->eval_end += bias;
	image->start += bias;
	image->end += bias;
}

static bool is_in_place(const struct process *process, const struct interp_image *image)
{
	const struct mapping *mapping = address_space_find(&process->mappings, image->eval_start);

	return mapping && mapping->object && mapping->object->id == image->object_id &&
	       mapping_file_off(mapping, image->eval_start) == image->eval_file_off;
}

void interp_finder_find(struct interp_finder *finder, const struct process *process, uint64_t since,
			struct interp_image *image)
{
	if (!since || (image->language && !is_in_place(process, image))) {
		*image = (struct interp_image){ 0 };
		since = 0;
	}
	address_space_for_each(mapping, &process->mappings, since) {
		struct object *object = mapping->object;
		const struct interp_image *found;

		/* Where there are two, the loader binds every call to the program's own. */
		if (image->language && process->main && image->object_id == process->main->id)
			return;
		/* A program of any name may have an interpreter linked in. */
		if (!object || (object != process->main && !interp_is_likely(object->path)))
			continue;
		/* Of two libraries the higher one counts, in whatever order they were seen. */
		if (image->language && object != process->main && mapping->end <= image->eval_start)
			continue;
		found = image_of(finder, object);
		if (!found || !found->language ||
		    found->eval_file_off - mapping->file_off >= mapping->end - mapping->start)
			continue;
		*image = *found;
		relocate(image, mapping);
	}
}
