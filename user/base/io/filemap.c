#include "base/io/filemap.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/error.h"
#include "base/io/file.h"

/* More than the kernel's default limit on mappings. Only the guards in use cost memory. */
#define GUARD_COUNT 65536

struct filemap_guard {
	_Atomic(char *) start;
	atomic_size_t size;
	atomic_bool taken, shrank;
};

/* Global, because a signal handler can be given no context. */
static struct {
	struct filemap_guard guards[GUARD_COUNT];
	struct sigaction previous;
	size_t page_size;
} watch;

static bool fill_with_zeros(char *address)
{
	for (size_t i = 0; i < GUARD_COUNT; i++) {
		struct filemap_guard *guard = &watch.guards[i];
		char *start = guard->start;
		size_t offset = ALIGN_DOWN((uintptr_t)address - (uintptr_t)start, watch.page_size);

		if (!start || offset >= guard->size)
			continue;
		guard->shrank = true;
		return mmap(start + offset, guard->size - offset, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED | MAP_NORESERVE, -1,
			    0) != MAP_FAILED;
	}
	return false;
}

static void on_bus_error(int number, siginfo_t *info, void *context)
{
	int saved_errno = errno;

	if (info->si_code > 0 && fill_with_zeros(info->si_addr)) {
		errno = saved_errno;
	} else if (watch.previous.sa_flags & SA_SIGINFO) {
		watch.previous.sa_sigaction(number, info, context);
	} else {
		sigaction(SIGBUS, &watch.previous, NULL);
		raise(SIGBUS);
	}
}

static void install_handler(void)
{
	struct sigaction action = { .sa_sigaction = on_bus_error, .sa_flags = SA_SIGINFO };

	watch.page_size = (size_t)getpagesize();
	sigaction(SIGBUS, &action, &watch.previous);
}

static struct filemap_guard *take_guard(void)
{
	for (size_t i = 0; i < GUARD_COUNT; i++)
		if (!watch.guards[i].taken && !atomic_exchange(&watch.guards[i].taken, true))
			return &watch.guards[i];
	return NULL;
}

int filemap_open(struct filemap *map, int fd, size_t size)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	struct filemap_guard *guard;
	void *data;

	if (size > FILEMAP_MAX_BYTES ||
	    (size > FILEMAP_HOLES_MAX_BYTES && file_hole_bytes(fd, size) > FILEMAP_HOLES_MAX_BYTES))
		return -EFBIG;
	pthread_once(&once, install_handler);
	data = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE, fd, 0);
	if (data == MAP_FAILED)
		return neg_errno();
	guard = take_guard();
	if (!guard) {
		munmap(data, size);
		return -ENOMEM;
	}
	guard->shrank = false;
	guard->size = size;
	guard->start = data;
	*map = (struct filemap){ data, size, guard };
	return 0;
}

void filemap_release_pages(const struct filemap *map)
{
	if (map->data)
		madvise(map->data, map->size, MADV_DONTNEED);
}

bool filemap_shrank(const struct filemap *map)
{
	return map->guard && map->guard->shrank;
}

void filemap_close(struct filemap *map)
{
	if (!map->guard)
		return;
	map->guard->start = NULL;
	munmap(map->data, map->size);
	map->guard->taken = false;
	*map = (struct filemap){ 0 };
}
