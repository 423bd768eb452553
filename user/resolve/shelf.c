#include "resolve/shelf.h"

#include "base/clock.h"
#include "base/memory_limit.h"

void shelved_free(struct shelved *file)
{
	elf_symbols_free(take_ptr(file->symbols));
	known_names_free(&file->names);
}

static bool is_large(size_t bytes)
{
	return bytes >= SHELF_LARGE_FILE_BYTES;
}

static size_t *bytes_of_kind(struct shelf *shelf, size_t bytes)
{
	return is_large(bytes) ? &shelf->large_bytes : &shelf->bytes;
}

static size_t limit_of_kind(size_t bytes)
{
	return is_large(bytes) ? memory_share(SHELF_LARGE_BYTES_MAX, 8)
			       : memory_share(SHELF_BYTES_MAX, 16);
}

static struct shelved take_at(struct shelf *shelf, size_t index)
{
	struct shelved file = shelf->files.items[index];

	vec_remove(&shelf->files, index, 1);
	*bytes_of_kind(shelf, file.bytes) -= file.bytes;
	shelf->names_bytes -= known_names_bytes(&file.names);
	return file;
}

static void evict(struct shelf *shelf, size_t index)
{
	struct shelved file = take_at(shelf, index);

	shelved_free(&file);
}

struct shelved shelf_take(struct shelf *shelf, uint64_t key, uint64_t now_ns)
{
	for (size_t i = 0; i < shelf->files.len; i++)
		if (shelf->files.items[i].key == key)
			return take_at(shelf, i);
	return (struct shelved){ .key = key, .sought_ns = now_ns };
}

static bool has_room(struct shelf *shelf, size_t bytes)
{
	return shelf->files.len < SHELF_FILES_MAX &&
	       *bytes_of_kind(shelf, bytes) + bytes <= limit_of_kind(bytes);
}

static void make_room(struct shelf *shelf, size_t bytes, uint64_t now_ns)
{
	for (size_t i = 0; i < shelf->files.len && !has_room(shelf, bytes);) {
		const struct shelved *other = &shelf->files.items[i];
		const bool would_help = shelf->files.len == SHELF_FILES_MAX ||
					is_large(other->bytes) == is_large(bytes);

		if (would_help && other->used_ns < now_ns)
			evict(shelf, i);
		else
			i++;
	}
}

void shelf_put(struct shelf *shelf, struct shelved file, uint64_t now_ns)
{
	file.is_reused = file.used_ns;
	file.used_ns = now_ns;
	if (file.bytes <= limit_of_kind(file.bytes))
		make_room(shelf, file.bytes, now_ns);
	if (shelf->names_bytes + known_names_bytes(&file.names) > shelf->names_bytes_max)
		known_names_free(&file.names);
	if (!has_room(shelf, file.bytes) || vec_push(&shelf->files, file)) {
		shelved_free(&file);
		return;
	}
	*bytes_of_kind(shelf, file.bytes) += file.bytes;
	shelf->names_bytes += known_names_bytes(&file.names);
}

void shelf_expire(struct shelf *shelf, size_t frames, uint64_t now_ns)
{
	shelf->names_bytes_max =
		memory_share(SHELF_NAMES_BYTES_MIN + frames * SHELF_NAMES_BYTES_PER_FRAME, 16);
	while (shelf->files.len &&
	       now_ns - shelf->files.items->used_ns > SHELF_SECONDS_MAX * NS_PER_SEC)
		evict(shelf, 0);
	/* The bound falls with the load. */
	vec_for_each(file, &shelf->files) {
		if (shelf->names_bytes <= shelf->names_bytes_max)
			break;
		shelf->names_bytes -= known_names_bytes(&file->names);
		known_names_free(&file->names);
	}
}

void shelf_drop_brief(struct shelf *shelf, uint64_t now_ns)
{
	for (size_t i = shelf->files.len; i--;) {
		const struct shelved *file = &shelf->files.items[i];

		if (!file->is_reused && file->used_ns < now_ns &&
		    file->bytes < SHELF_BRIEF_FILE_BYTES)
			evict(shelf, i);
	}
}

void shelf_free(struct shelf *shelf)
{
	vec_for_each(file, &shelf->files)
		shelved_free(file);
	vec_free(&shelf->files);
	shelf->bytes = shelf->large_bytes = shelf->names_bytes = 0;
}
