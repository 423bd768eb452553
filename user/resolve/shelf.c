#include "resolve/shelf.h"

#include "base/clock.h"
#include "base/memory_limit.h"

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
	return file;
}

struct shelved shelf_take(struct shelf *shelf, uint64_t object_id, uint64_t now_ns)
{
	for (size_t i = 0; i < shelf->files.len; i++)
		if (shelf->files.items[i].object_id == object_id)
			return take_at(shelf, i);
	return (struct shelved){ .object_id = object_id, .opened_ns = now_ns };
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
			elf_symbols_free(take_at(shelf, i).symbols);
		else
			i++;
	}
}

void shelf_put(struct shelf *shelf, struct shelved file, uint64_t now_ns)
{
	file.used_ns = now_ns;
	if (file.bytes <= limit_of_kind(file.bytes))
		make_room(shelf, file.bytes, now_ns);
	if (!has_room(shelf, file.bytes) || vec_push(&shelf->files, file))
		elf_symbols_free(file.symbols);
	else
		*bytes_of_kind(shelf, file.bytes) += file.bytes;
}

void shelf_expire(struct shelf *shelf, uint64_t now_ns)
{
	for (size_t i = shelf->files.len; i--;)
		if (now_ns - shelf->files.items[i].opened_ns > SHELF_SECONDS_MAX * NS_PER_SEC)
			elf_symbols_free(take_at(shelf, i).symbols);
}

void shelf_free(struct shelf *shelf)
{
	vec_for_each(file, &shelf->files)
		elf_symbols_free(file->symbols);
	vec_free(&shelf->files);
	shelf->bytes = shelf->large_bytes = 0;
}
