#include "resolve/shelf.h"

#include "base/memory_limit.h"

#include "base/clock.h"

static struct shelved take_at(struct shelf *shelf, size_t index)
{
	struct shelved file = shelf->files.items[index];

	vec_remove(&shelf->files, index, 1);
	shelf->bytes -= file.bytes;
	return file;
}

struct shelved shelf_take(struct shelf *shelf, uint64_t object_id, uint64_t now_ns)
{
	for (size_t i = 0; i < shelf->files.len; i++)
		if (shelf->files.items[i].object_id == object_id)
			return take_at(shelf, i);
	return (struct shelved){ .object_id = object_id, .opened_ns = now_ns };
}

static bool has_room(const struct shelf *shelf, size_t bytes)
{
	return shelf->files.len < SHELF_FILES_MAX &&
	       shelf->bytes + bytes <= memory_share(SHELF_BYTES_MAX, 16);
}

void shelf_put(struct shelf *shelf, struct shelved file, uint64_t now_ns)
{
	file.bytes = elf_symbols_rest(file.symbols);
	file.used_ns = now_ns;
	while (file.bytes <= memory_share(SHELF_BYTES_MAX, 16) && !has_room(shelf, file.bytes) &&
	       shelf->files.items[0].used_ns < now_ns)
		elf_symbols_free(take_at(shelf, 0).symbols);
	if (!has_room(shelf, file.bytes) || vec_push(&shelf->files, file))
		elf_symbols_free(file.symbols);
	else
		shelf->bytes += file.bytes;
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
	shelf->bytes = 0;
}
