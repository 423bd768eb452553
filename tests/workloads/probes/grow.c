/*
 * grow MIB: each function touches MIB of memory in its own way. It prints the function's name, and
 * the bytes by which the resident set grew meanwhile, as /proc counts them from the page tables.
 */
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "../spin.h"

#define HUGE_BYTES (2UL << 20)
#define THREADS 4

static size_t size, page;
static int file_fd;

static long resident_bytes(void)
{
	static char text[4096];
	const int fd = open("/proc/self/smaps_rollup", O_RDONLY);

	if (read(fd, text, sizeof(text) - 1) <= 0 || close(fd))
		exit(1);
	return 1024 * strtol(strstr(text, "Rss:") + strlen("Rss:"), NULL, 10);
}

static char *map(size_t bytes, int flags, int fd, int advice)
{
	char *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, flags, fd, 0);

	if (memory == MAP_FAILED || madvise(memory, bytes, advice))
		exit(1);
	return memory;
}

static char *map_private(size_t bytes, int advice)
{
	return map(bytes, MAP_PRIVATE | MAP_ANONYMOUS, -1, advice);
}

static void write_pages(volatile char *memory, size_t bytes)
{
	for (size_t offset = 0; offset < bytes; offset += page)
		memory[offset] = 1;
}

static void read_pages(const volatile char *memory)
{
	for (size_t offset = 0; offset < size; offset += page)
		(void)memory[offset];
}

static char *file_memory, *zero_memory;

NOINLINE static void small_pages(void)
{
	write_pages(map_private(size, MADV_NOHUGEPAGE), size);
}

NOINLINE static void huge_pages(void)
{
	char *memory = map_private(size + HUGE_BYTES, MADV_HUGEPAGE);

	write_pages(memory + -(size_t)memory % HUGE_BYTES, size);
}

NOINLINE static void zero_pages(void)
{
	zero_memory = map_private(size, MADV_NOHUGEPAGE);
	read_pages(zero_memory);
}

NOINLINE static void written_zero_pages(void)
{
	write_pages(zero_memory, size);
}

NOINLINE static void file_pages(void)
{
	file_memory = map(size, MAP_PRIVATE, file_fd, MADV_NORMAL);
	read_pages(file_memory);
}

NOINLINE static void copied_file_pages(void)
{
	write_pages(file_memory, size);
}

NOINLINE static void shared_pages(void)
{
	write_pages(map(size, MAP_SHARED | MAP_ANONYMOUS, -1, MADV_NORMAL), size);
}

NOINLINE static void populated_pages(void)
{
	map(size, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, MADV_NORMAL);
}

NOINLINE static void *thread_pages(void *memory)
{
	write_pages(memory, size / THREADS);
	return NULL;
}

static void in_threads(void)
{
	char *memory = map_private(size, MADV_NOHUGEPAGE);
	pthread_t threads[THREADS];

	for (int i = 0; i < THREADS; i++)
		pthread_create(&threads[i], NULL, thread_pages, memory + i * size / THREADS);
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
}

/* Too little at a time to reach the kernel's shared total. It counts what it gave back. */
NOINLINE static void brief_pages(void)
{
	char *memory = map_private(8 * page, MADV_NOHUGEPAGE);

	for (size_t done = 0; done < size; done += 8 * page) {
		write_pages(memory, 8 * page);
		madvise(memory, 8 * page, MADV_DONTNEED);
	}
}

static void measure(const char *name, void (*touch)(void), size_t freed)
{
	const long before = resident_bytes();

	touch();
	printf("%s %ld\n", name, resident_bytes() - before + (long)freed);
}

#define MEASURE(function) measure(#function, function, 0)

int main(int argc, char **argv)
{
	static char block[1 << 16];

	size = strtoul(argc > 1 ? argv[1] : "8", NULL, 10) << 20;
	page = (size_t)getpagesize();
	file_fd = fileno(tmpfile());
	for (size_t done = 0; done < size; done += sizeof(block)) {
		if (write(file_fd, block, sizeof(block)) < 0)
			return 1;
	}
	MEASURE(small_pages);
	MEASURE(huge_pages);
	MEASURE(zero_pages);
	MEASURE(written_zero_pages);
	MEASURE(file_pages);
	MEASURE(copied_file_pages);
	MEASURE(shared_pages);
	MEASURE(populated_pages);
	measure("thread_pages", in_threads, 0);
	measure("brief_pages", brief_pages, size);
	return 0;
}
