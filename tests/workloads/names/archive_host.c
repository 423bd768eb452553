/*
 * `archive_host FILE OFFSET...` maps the library at each offset of the file in place, as Android's
 * loader does, and calls its entry point for a while.
 */
#include <elf.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define PAGE 4096UL

typedef void entry_fn(void);

static entry_fn *load(int fd, off_t at)
{
	char *base = mmap(NULL, 1 << 20, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	Elf64_Ehdr header;
	Elf64_Phdr segment;

	if (pread(fd, &header, sizeof(header), at) != sizeof(header))
		exit(1);
	for (size_t i = 0; i < header.e_phnum; i++) {
		if (pread(fd, &segment, sizeof(segment),
			  at + (off_t)(header.e_phoff + i * sizeof(segment))) < 0)
			exit(1);
		if (segment.p_type == PT_LOAD &&
		    mmap(base + segment.p_vaddr / PAGE * PAGE,
			 segment.p_filesz + segment.p_vaddr % PAGE,
			 PROT_READ | (segment.p_flags & PF_X ? PROT_EXEC : 0),
			 MAP_PRIVATE | MAP_FIXED, fd,
			 at + (off_t)(segment.p_offset / PAGE * PAGE)) == MAP_FAILED)
			exit(1);
	}
	return (entry_fn *)(base + header.e_entry);
}

int main(int argc, char **argv)
{
	const int fd = open(argv[1], O_RDONLY);

	for (int i = 2; i < argc; i++) {
		entry_fn *entry = load(fd, atol(argv[i]));
		const clock_t end = clock() + CLOCKS_PER_SEC / 8;

		while (clock() < end)
			entry();
	}
	return 0;
}
