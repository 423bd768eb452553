#include "unwind/code/source.h"

#define PAGE_BYTES 4096
#define OVERLAP_BYTES 16 /* of the next page, for an instruction that lies in both */

struct code_page {
	uint64_t time_ns; /* of the sample that it was last fetched for */
	size_t size;	  /* 0 if it could never be read */
	unsigned char bytes[PAGE_BYTES + OVERLAP_BYTES];
};

/* If the memory is gone, the page keeps what it had. */
static void fetch(const struct code_source *source, uint64_t start, struct code_page *page)
{
	unsigned char bytes[sizeof(page->bytes)];

	page->time_ns = source->time_ns;
	for (size_t size = sizeof(bytes); size >= PAGE_BYTES; size -= OVERLAP_BYTES) {
		if (!source->process->ended_ns &&
		    !process_read_memory(source->process, start, bytes, size)) {
			memcpy(page->bytes, bytes, size);
			page->size = size;
			return;
		}
	}
}

static const struct code_page *find_page(const struct code_source *source, uint64_t start)
{
	const uint64_t key[] = { source->process->serial, start };
	struct code_page *page = cache_get(source->pages, key, sizeof(key));

	if (page && page->time_ns + source->max_age_ns >= source->time_ns)
		return page;
	if (!address_space_find(&source->process->mappings, start))
		return NULL;
	page = page ?: cache_add(source->pages, key, sizeof(key), sizeof(*page));
	if (page)
		fetch(source, start, page);
	return page;
}

struct cursor code_source_at(const struct code_source *source, uint64_t addr)
{
	const struct code_page *page;

	if (source->file)
		return elf_file_at_vaddr(source->file, addr);
	page = find_page(source, ALIGN_DOWN(addr, PAGE_BYTES));
	if (!page || !page->size)
		return cursor_over(NULL, 0);
	return cursor_over(page->bytes + addr % PAGE_BYTES, page->size - addr % PAGE_BYTES);
}

void code_source_before(const struct code_source *source, uint64_t addr, void *bytes, size_t size)
{
	unsigned char *out = bytes;

	memset(bytes, 0, size);
	for (size_t done = 0, part; done < size; done += part ?: 1) {
		struct cursor code = code_source_at(source, addr - size + done);

		part = MIN(size - done, cursor_left(&code));
		if (part)
			cursor_read(&code, out + done, part);
	}
}
