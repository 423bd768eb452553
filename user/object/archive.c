#include "object/archive.h"

#include <elf.h>
#include <fcntl.h>
#include <inttypes.h>

#include "base/cleanup.h"
#include "base/io/file.h"
#include "base/io/filemap.h"
#include "base/text/parse.h"
#include "base/text/text.h"

#define PAGE_BYTES 4096 /* a member that can be mapped starts at a multiple of this */
#define SEGMENTS_MAX 64

#define ZIP_END_BYTES 22 /* without its comment */
#define ZIP_COMMENT_BYTES_MAX 65535
#define ZIP_END_MAGIC 0x06054b50
#define ZIP_ENTRY_MAGIC 0x02014b50
#define ZIP_HEADER_MAGIC 0x04034b50

/* What an ELF file's first page tells. Offsets count from that page. */
struct extent {
	uint64_t code_end_off, end_off;
};

struct zip {
	struct cursor file, entries;
	uint64_t prefix_bytes; /* before the zip proper, and not counted in its offsets */
};

struct zip_entry {
	uint64_t header_off, size;
	struct cursor name;
	bool is_stored;
};

static bool read_extent(struct cursor elf, struct extent *extent)
{
	struct cursor header = elf, segments;
	const unsigned char *ident = cursor_bytes(&header, EI_NIDENT);
	const size_t word = ident && ident[EI_CLASS] == ELFCLASS32 ? 4 : 8;
	uint64_t entry_bytes, count;

	if (!ident || memcmp(ident, ELFMAG, SELFMAG) != 0)
		return false;
	cursor_skip(&header, 8 + word); /* type, machine, version and entry point */
	segments = cursor_at(elf, cursor_uint(&header, word));
	*extent = (struct extent){ .end_off = cursor_uint(&header, word) };
	cursor_skip(&header, 6); /* flags and the header's size */
	entry_bytes = cursor_u16(&header);
	count = cursor_u16(&header);
	extent->end_off += cursor_u16(&header) * (uint64_t)cursor_u16(&header);
	for (uint64_t i = 0; i < MIN(count, SEGMENTS_MAX); i++) {
		struct cursor segment = cursor_take(&segments, entry_bytes);
		struct cursor flags = cursor_at(segment, word == 8 ? offsetof(Elf64_Phdr, p_flags)
								   : offsetof(Elf32_Phdr, p_flags));
		const bool is_loaded = cursor_u32(&segment) == PT_LOAD;
		uint64_t end_off;

		cursor_seek(&segment, word);
		end_off = cursor_uint(&segment, word);
		cursor_skip(&segment, 2 * word); /* its two addresses */
		end_off += cursor_uint(&segment, word);
		extent->end_off = MAX(extent->end_off, end_off);
		if (is_loaded && cursor_u32(&flags) & PF_X)
			extent->code_end_off = MAX(extent->code_end_off, end_off);
	}
	return !header.failed && !segments.failed;
}

static bool zip_open(struct cursor file, struct zip *zip)
{
	for (size_t tail = ZIP_END_BYTES;
	     tail <= MIN(file.size, ZIP_END_BYTES + ZIP_COMMENT_BYTES_MAX); tail++) {
		struct cursor end = cursor_at(file, file.size - tail);
		uint64_t entries_bytes, entries_off;

		if (cursor_u32(&end) != ZIP_END_MAGIC)
			continue;
		cursor_skip(&end, 8); /* disks and counts */
		entries_bytes = cursor_u32(&end);
		entries_off = cursor_u32(&end);
		if (entries_off + entries_bytes > file.size - tail)
			continue;
		*zip = (struct zip){ file, cursor_at(file, file.size - tail - entries_bytes),
				     file.size - tail - entries_bytes - entries_off };
		return true;
	}
	return false;
}

static bool zip_next(struct zip *zip, struct zip_entry *entry)
{
	struct cursor *at = &zip->entries;
	uint64_t name_bytes, other_bytes;

	if (cursor_u32(at) != ZIP_ENTRY_MAGIC)
		return false;
	cursor_skip(at, 6); /* versions and flags */
	entry->is_stored = !cursor_u16(at);
	cursor_skip(at, 8); /* time and checksum */
	entry->size = cursor_u32(at);
	cursor_skip(at, 4);
	name_bytes = cursor_u16(at);
	other_bytes = cursor_u16(at);
	other_bytes += cursor_u16(at);
	cursor_skip(at, 8); /* disk and attributes */
	entry->header_off = zip->prefix_bytes + cursor_u32(at);
	entry->name = cursor_take(at, name_bytes);
	cursor_skip(at, other_bytes);
	return !at->failed;
}

/* False unless the entry is an ELF file that could be mapped. */
static bool zip_member(const struct zip *zip, const struct zip_entry *entry,
		       struct archive_member *member)
{
	struct cursor at = cursor_at(zip->file, entry->header_off);
	struct extent extent;

	if (!entry->is_stored || entry->name.size + sizeof("!/") > sizeof(member->suffix) ||
	    cursor_u32(&at) != ZIP_HEADER_MAGIC)
		return false;
	cursor_skip(&at, 22);
	cursor_skip(&at, cursor_u16(&at) + (uint64_t)cursor_u16(&at)); /* its name and padding */
	*member = (struct archive_member){ at.pos, entry->size, "!/" };
	memcpy(member->suffix + 2, entry->name.data, entry->name.size);
	return at.pos % PAGE_BYTES == 0 && read_extent(cursor_take(&at, entry->size), &extent);
}

static bool zip_find_at(struct cursor file, uint64_t file_off, struct archive_member *member)
{
	struct zip_entry entry, nearest = { 0 };
	struct zip zip;

	if (!zip_open(file, &zip))
		return false;
	while (zip_next(&zip, &entry))
		if (entry.header_off < file_off && entry.header_off >= nearest.header_off)
			nearest = entry;
	return zip_member(&zip, &nearest, member) && file_off - member->start_off < member->size;
}

static bool bare_member(struct cursor file, uint64_t start_off, struct extent *extent,
			struct archive_member *member)
{
	struct cursor rest = cursor_at(file, start_off);

	if (start_off % PAGE_BYTES || !read_extent(cursor_take(&rest, cursor_left(&rest)), extent))
		return false;
	*member = (struct archive_member){ start_off, MIN(extent->end_off, file.size - start_off),
					   "" };
	snprintf(member->suffix, sizeof(member->suffix), "!0x%" PRIx64, start_off);
	return start_off && member->size;
}

bool archive_find_at(struct cursor file, uint64_t file_off, struct archive_member *member)
{
	struct extent extent;

	if (zip_find_at(file, file_off, member))
		return true;
	for (uint64_t back = 0; back < MIN(file_off, ARCHIVE_SEARCH_BYTES_MAX); back += PAGE_BYTES)
		if (bare_member(file, file_off - back, &extent, member) &&
		    back < extent.code_end_off)
			return true;
	return false;
}

bool archive_find_named(struct cursor file, const char *suffix, struct archive_member *member)
{
	struct zip_entry entry;
	struct extent extent;
	uint64_t start_off;
	struct zip zip;

	if (starts_with(suffix, "!0x"))
		return parse_hex(suffix + 3, &start_off) &&
		       bare_member(file, start_off, &extent, member);
	if (!starts_with(suffix, "!/") || !zip_open(file, &zip))
		return false;
	while (zip_next(&zip, &entry))
		if (entry.name.data && entry.name.size == strlen(suffix + 2) &&
		    !memcmp(entry.name.data, suffix + 2, entry.name.size))
			return zip_member(&zip, &entry, member);
	return false;
}

static struct cursor map_whole(int fd, struct filemap *map)
{
	struct stat st;

	if (fstat(fd, &st) || filemap_open(map, fd, (size_t)st.st_size))
		return (struct cursor){ .failed = true };
	return cursor_over(map->data, map->size);
}

/* Runtimes map generated code from memfds, and .NET from PE files too. Those are not searched. */
uint64_t archive_members_off(int fd)
{
	char page[PAGE_BYTES];
	const ssize_t size = pread(fd, page, sizeof(page), 0);
	struct extent extent;
	struct stat st;

	if (size < SELFMAG || !memcmp(page, "MZ", 2))
		return UINT64_MAX;
	if (!memcmp(page, ELFMAG, SELFMAG))
		return read_extent(cursor_over(page, (size_t)size), &extent) ? extent.code_end_off
									     : UINT64_MAX;
	return !memcmp(page, "PK", 2) || (!fstat(fd, &st) && st.st_nlink) ? PAGE_BYTES : UINT64_MAX;
}

bool archive_member_at(int fd, uint64_t file_off, struct archive_member *member)
{
	struct filemap map with_cleanup(filemap_close) = { 0 };

	return archive_find_at(map_whole(fd, &map), file_off, member);
}

static int open_file(int root_fd, const char *path)
{
	return root_fd < 0 ? file_open_regular(AT_FDCWD, path, NULL)
			   : file_open_in_root(root_fd, path, true, NULL);
}

static int open_member(int root_fd, const char *path, const char *suffix,
		       struct archive_member *member)
{
	struct filemap map with_cleanup(filemap_close) = { 0 };
	auto_free char *outer = strndup(path, (size_t)(suffix - path));
	auto_close int fd = outer ? open_file(root_fd, outer) : -ENOMEM;

	if (fd < 0)
		return fd == -ENOMEM ? fd : -ENOENT;
	return archive_find_named(map_whole(fd, &map), suffix, member) ? take_fd(fd) : -ENOENT;
}

int archive_open_path(int root_fd, const char *path, struct archive_member *member)
{
	int fd = open_file(root_fd, path);

	*member = (struct archive_member){ 0 };
	for (const char *mark = strchr(path, '!'); mark && fd == -ENOENT;
	     mark = strchr(mark + 1, '!'))
		fd = open_member(root_fd, path, mark, member);
	return fd;
}
