/*
 * Preloaded, it fails allocation number $FAIL_ALLOC of the program's own code, counted from 1. At
 * the exit it writes how many there were to the file $COUNT_ALLOCS.
 */
#include <errno.h>
#include <link.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *old, size_t size);

static size_t program_start, program_bytes;
static long chosen;
static atomic_long count;

/* The program comes first. */
static int find_program(struct dl_phdr_info *info, size_t size, void *ctx)
{
	(void)size, (void)ctx;
	for (const ElfW(Phdr) *part = info->dlpi_phdr; part < info->dlpi_phdr + info->dlpi_phnum;
	     part++)
		if (part->p_type == PT_LOAD && part->p_flags & PF_X) {
			program_start = info->dlpi_addr + part->p_vaddr;
			program_bytes = part->p_memsz;
		}
	return 1;
}

__attribute__((constructor)) static void start(void)
{
	chosen = strtol(getenv("FAIL_ALLOC") ?: "0", NULL, 10);
	dl_iterate_phdr(find_program, NULL);
}

__attribute__((destructor)) static void finish(void)
{
	FILE *file = getenv("COUNT_ALLOCS") ? fopen(getenv("COUNT_ALLOCS"), "w") : NULL;

	if (file) {
		fprintf(file, "%ld\n", (long)count);
		fclose(file);
	}
}

static bool fails_for(void *caller)
{
	if ((size_t)caller - program_start >= program_bytes || ++count != chosen)
		return false;
	errno = ENOMEM;
	return true;
}

#define FAILS() fails_for(__builtin_return_address(0))

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): those are glibc's */
void *malloc(size_t size)
{
	return FAILS() ? NULL : __libc_malloc(size);
}

void *calloc(size_t items, size_t size)
{
	return FAILS() ? NULL : __libc_calloc(items, size);
}

void *realloc(void *old, size_t size)
{
	return FAILS() ? NULL : __libc_realloc(old, size);
}

static char *copy(const char *text, size_t len)
{
	char *made = __libc_calloc(1, len + 1);

	return made ? memcpy(made, text, len) : NULL;
}

char *strdup(const char *text)
{
	return FAILS() ? NULL : copy(text, strlen(text));
}

char *strndup(const char *text, size_t size)
{
	return FAILS() ? NULL : copy(text, strnlen(text, size));
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
