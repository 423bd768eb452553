/*
 * For fuzzers of ELF files. A byte that is inserted or removed moves all that the file's offsets
 * point to, and the parser gives up at the headers. So with this, libFuzzer changes a small window
 * and leaves the rest where it is. A small section gets as many changes as a large one.
 */
#pragma once

#include "fuzz.h"
#include "object/elf_file.h"

#define WINDOW_BYTES_MAX 32

/* Weak, because the build that only replays seeds has no libFuzzer. */
__attribute__((weak)) size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t max_size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned int seed);

static size_t pick_below(size_t limit, unsigned int *seed)
{
	return limit ? (size_t)rand_r(seed) % limit : 0;
}

/* One time in four, and in a file without sections, it is anywhere. */
static size_t pick_file_off(const uint8_t *data, size_t size, unsigned int *seed)
{
	struct elf_file *file with_cleanup(elf_file_closep) = fuzz_elf(data, size);
	GElf_Shdr section;

	if (file && pick_below(4, seed) &&
	    gelf_getshdr(elf_getscn(file->elf, pick_below(file->header.e_shnum, seed)), &section) &&
	    section.sh_size)
		return (section.sh_offset + pick_below(section.sh_size, seed)) % size;
	return pick_below(size, seed);
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned int seed)
{
	const size_t bytes = 1 + pick_below(WINDOW_BYTES_MAX, &seed);
	size_t file_off;

	if (size < bytes || !pick_below(64, &seed))
		return LLVMFuzzerMutate(data, size, max_size);
	file_off = pick_file_off(data, size, &seed);
	LLVMFuzzerMutate(data + MIN(file_off, size - bytes), bytes, bytes);
	return size;
}
