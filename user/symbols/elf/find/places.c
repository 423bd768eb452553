#include "symbols/elf/find/places.h"

#include <fcntl.h>
#include <limits.h>

#include "base/io/file.h"
#include "base/text/text.h"
#include "object/build_cache.h"

#define SYSTEM_DEBUG_DIR "/usr/lib/debug"

/*
 * In a pattern, %I is the build ID and %i the same as "ab/cdef"; %p is the binary's path, %d its
 * directory and %n its name; %u is what follows /usr/lib/debug in the path; %l is the link.
 */
static const char *const in_debug_dir[] = {
	".build-id/%i.debug",
	".build-id/%i",
	"%I/debuginfo",
	"%I/executable",
	"%l",
	"%d/%l",
	"%n.debug",
	"%p.debug",
	"%n",
	"%p",
	"%u",
	NULL,
};

static const char *const by_id_in_root[] = {
	SYSTEM_DEBUG_DIR "/.build-id/%i.debug",
	"/usr/lib/.build-id/%i",
	NULL,
};

static const char *const by_path_in_root[] = {
	"%p",
	"%d/%l",
	"%d/.debug/%l",
	SYSTEM_DEBUG_DIR "/%d/%l",
	SYSTEM_DEBUG_DIR "/%p.debug",
	SYSTEM_DEBUG_DIR "/%p",
	"%p.debug",
	NULL,
};

static const char *const in_home[] = {
	".debug/.build-id/%i/debug",
	".debug/.build-id/%i/elf",
	".debug/.build-id/%i/vdso",
	".debug/.build-id/%i",
	NULL,
};

struct search {
	const struct place_query *query;
	place_visit_fn *visit;
	void *ctx;
	int ret;
};

/* What a letter of a pattern stands for; false if the query does not tell. */
static bool add_field(const struct place_query *query, char letter, struct buf *out)
{
	char id[BUILD_ID_TEXT_BYTES];
	const char *path = query->path && *query->path == '/' ? query->path : NULL;

	build_id_format(query->build_id, id);
	if (letter == 'I' && *id)
		buf_puts(out, id);
	else if (letter == 'i' && *id)
		buf_printf(out, "%.2s/%s", id, id + 2);
	else if (letter == 'l' && query->link)
		buf_puts(out, query->link);
	else if (path && (letter == 'p' || letter == 'n'))
		buf_puts(out, letter == 'p' ? path : path_base(path));
	else if (path && letter == 'd')
		buf_add(out, path, (size_t)(path_base(path) - path) - 1);
	else if (path && letter == 'u' && starts_with(path, SYSTEM_DEBUG_DIR "/"))
		buf_puts(out, path + strlen(SYSTEM_DEBUG_DIR "/"));
	else
		return false;
	return true;
}

static bool expand(const struct place_query *query, const char *pattern, struct buf *out)
{
	for (; *pattern; pattern++) {
		if (*pattern != '%')
			buf_putc(out, *pattern);
		else if (!add_field(query, *++pattern, out))
			return false;
	}
	return true;
}

static void offer(struct search *search, int fd, const struct archive_member *member,
		  const char *path)
{
	if (fd < 0)
		return;
	if (search->ret == -ENOENT)
		search->ret = search->visit(fd, member, path, search->ctx);
	close(fd);
}

/* Below the directory `dir` if there is one; else within `root_fd`, or kprof's root if negative. */
static void try_patterns(struct search *search, const char *dir, int root_fd,
			 const char *const *patterns)
{
	auto_buf struct buf path = { 0 };
	struct archive_member member;

	for (; *patterns && search->ret == -ENOENT; patterns++) {
		buf_truncate(&path, 0);
		if (dir)
			buf_printf(&path, "%s/", dir);
		if (!expand(search->query, *patterns, &path))
			continue;
		if (path.failed)
			search->ret = -ENOMEM;
		else
			offer(search, archive_open_path(root_fd, path.data, &member), &member,
			      path.data);
	}
}

static void try_root(struct search *search, int root_fd)
{
	try_patterns(search, NULL, root_fd, by_id_in_root);
	try_patterns(search, NULL, root_fd, by_path_in_root);
}

/* /proc/PID/maps gives the paths of a process in a chroot from kprof's root, not from its own. */
static void try_foreign_root(struct search *search)
{
	const struct place_query *query = search->query;
	struct place_query inner = *query;
	char link[48], dir[PATH_MAX];
	ssize_t len;

	try_root(search, query->root->fd);
	snprintf(link, sizeof(link), "/proc/self/fd/%d", query->root->fd);
	len = readlink(link, dir, sizeof(dir));
	if (len <= 1 || !query->path || strncmp(query->path, dir, (size_t)len) != 0)
		return;
	inner.path += len;
	search->query = &inner;
	try_patterns(search, NULL, query->root->fd, by_path_in_root);
	search->query = query;
}

static void try_cache(struct search *search, const char *cache_dir, const char *item)
{
	if (search->ret == -ENOENT)
		offer(search, build_cache_read(cache_dir, search->query->build_id, item),
		      &(struct archive_member){ 0 }, cache_dir);
}

int places_search(const struct symbol_sources *sources, const struct place_query *query,
		  place_visit_fn *visit, void *ctx)
{
	auto_close int symfs_fd =
		sources->symfs ? open(sources->symfs, O_PATH | O_DIRECTORY | O_CLOEXEC) : -1;
	struct search search = { query, visit, ctx, -ENOENT };
	const char *home = secure_getenv("HOME");

	for (size_t i = 0; i < sources->debug_dir_count; i++)
		try_patterns(&search, sources->debug_dirs[i], -1, in_debug_dir);
	if (symfs_fd >= 0)
		try_root(&search, symfs_fd);
	try_cache(&search, sources->cache_dir, CACHE_ITEM_DEBUG);
	try_cache(&search, sources->cache_dir, CACHE_ITEM_BINARY);
	if (query->root && query->root->is_foreign) {
		try_foreign_root(&search);
		/* A container chooses its own paths, so on the host only the build ID is tried. */
		try_patterns(&search, NULL, -1, by_id_in_root);
	} else {
		try_root(&search, -1);
	}
	if (home)
		try_patterns(&search, home, -1, in_home);
	return search.ret;
}
