#include "object/build_cache.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/file.h>

#include "base/clock.h"
#include "base/io/file.h"
#include "base/io/outfile.h"
#include "base/log.h"
#include "base/text/text.h"
#include "object/cache_state.h"

#define BUILDS_DIR "builds-v1"
#define NAME_FILE ".name"

struct build_cache {
	char *dir;
	int builds_fd;	    /* holds the writers' lock */
	uint64_t max_bytes; /* may be BUILD_CACHE_OWN_LIMIT until `is_listed` */
	struct cache_state state;

	bool is_listed;
	/* Builds not written since the cache was opened; the one used least lately comes first. */
	cached_build_vec idle;
	uint64_t total_bytes;
};

static int open_dir(int dir_fd, const char *name)
{
	int fd = openat(dir_fd, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

	return fd < 0 ? neg_errno() : fd;
}

static int make_dir(int dir_fd, const char *name)
{
	return mkdirat(dir_fd, name, 0700) && errno != EEXIST ? neg_errno()
							      : open_dir(dir_fd, name);
}

static DIR *list_dir(int dir_fd, const char *name)
{
	auto_close int fd = open_dir(dir_fd, name);
	DIR *dir = fd < 0 ? NULL : fdopendir(fd);

	if (dir)
		take_fd(fd);
	return dir;
}

static int open_builds(const char *cache_dir)
{
	auto_close int fd = open(cache_dir, O_PATH | O_DIRECTORY | O_CLOEXEC);

	return fd < 0 ? neg_errno() : open_dir(fd, BUILDS_DIR);
}

int build_cache_read(const char *cache_dir, const struct build_id *id, const char *item)
{
	auto_close int builds_fd = cache_dir && id->size ? open_builds(cache_dir) : -ENOENT;
	char text[BUILD_ID_TEXT_BYTES];
	auto_close int build_fd =
		builds_fd < 0 ? builds_fd : open_dir(builds_fd, build_id_format(id, text));
	int fd = build_fd < 0 ? build_fd : file_open_in_root(build_fd, item, false, NULL);
	struct stat st;

	/* A build's directory has the time of its last use, which a clock set back must not lower.
	 */
	if (fd >= 0 && !fstat(build_fd, &st) && timespec_ns(st.st_mtim) < realtime_ns())
		futimens(build_fd, NULL);
	return fd;
}

static bool is_own(int fd)
{
	struct stat st;

	return !fstat(fd, &st) && st.st_uid == geteuid() && !(st.st_mode & S_IWOTH);
}

static int open_for_writing(const char *cache_dir, struct error *err)
{
	auto_close int top_fd = file_open_dir_to_fill(cache_dir, 0700), fd = -1;

	if (top_fd == -ELOOP)
		return error_set(
			err, -EPERM,
			"cannot use the cache %s: its path leads through another user's link",
			cache_dir);
	if (top_fd < 0)
		return error_sys(err, top_fd, "cannot make the cache %s", cache_dir);
	if (is_own(top_fd)) {
		fd = make_dir(top_fd, BUILDS_DIR);
		if (fd < 0)
			return error_sys(err, fd, "cannot open %s/" BUILDS_DIR, cache_dir);
		if (is_own(fd))
			return take_fd(fd);
	}
	return error_set(err, -EPERM,
			 "cannot use the cache %s: another user owns it or can write to it; "
			 "name one of your own with --cache-dir",
			 cache_dir);
}

int build_cache_open(const char *cache_dir, uint64_t max_bytes, struct build_cache **cache,
		     struct error *err)
{
	struct build_cache *made with_cleanup(build_cache_closep) = calloc(1, sizeof(*made));

	if (!made)
		return -ENOMEM;
	made->max_bytes = max_bytes;
	made->builds_fd = open_for_writing(cache_dir, err);
	if (made->builds_fd < 0)
		return made->builds_fd;
	made->dir = strdup(cache_dir);
	if (!made->dir)
		return -ENOMEM;
	if (flock(made->builds_fd, LOCK_EX))
		return error_sys(err, neg_errno(), "cannot lock the cache %s", cache_dir);
	made->state = cache_state_load(made->builds_fd, clock_reading_now());
	cache_state_advance(&made->state, clock_reading_now());
	/* Other failures are let pass: on a full disk, builds must still be removable. */
	if (cache_state_save(&made->state, made->builds_fd) == -ENOMEM)
		return -ENOMEM;
	*cache = take_ptr(made);
	return 0;
}

void build_cache_close(struct build_cache *cache)
{
	if (!cache)
		return;
	close_fd(&cache->builds_fd);
	vec_free(&cache->idle);
	free(cache->dir);
	free(cache);
}

static int is_item(const struct dirent *entry)
{
	return entry->d_name[0] != '.';
}

static void add_items(int build_fd, struct cached_build *build)
{
	auto_free struct dirent **entries = NULL;
	int count = scandirat(build_fd, ".", &entries, is_item, alphasort);
	struct stat st;

	for (int i = 0; i < count; i++) {
		const char *item = entries[i]->d_name;
		size_t len = strlen(build->items);

		if (!fstatat(build_fd, item, &st, AT_SYMLINK_NOFOLLOW) && S_ISREG(st.st_mode)) {
			build->size_bytes += (uint64_t)st.st_size;
			snprintf(build->items + len, sizeof(build->items) - len, "%s%.32s",
				 len ? "," : "", item);
		}
		free(entries[i]);
	}
	text_clean_in_place(build->items);
}

static bool describe_build(int builds_fd, const char *dir_name, struct cached_build *build)
{
	auto_close int fd = open_dir(builds_fd, dir_name), name_fd = -1;
	char text[BUILD_ID_TEXT_BYTES];
	struct stat st;

	*build = (struct cached_build){ 0 };
	if (fd < 0 || fstat(fd, &st) || !build_id_parse(dir_name, &build->id) ||
	    strcmp(build_id_format(&build->id, text), dir_name) != 0)
		return false;
	build->used_ns = timespec_ns(st.st_mtim);
	add_items(fd, build);
	name_fd = file_open_in_root(fd, NAME_FILE, false, NULL);
	if (name_fd >= 0 && read(name_fd, build->name, sizeof(build->name) - 1) > 0)
		text_clean_in_place(build->name);
	return true;
}

static int compare_builds(const void *a, const void *b)
{
	const struct cached_build *left = a, *right = b;

	return COMPARE(left->used_ns, right->used_ns)
		       ?: memcmp(&left->id, &right->id, sizeof(left->id));
}

static int list_builds(int builds_fd, cached_build_vec *builds)
{
	auto_closedir DIR *dir = list_dir(builds_fd, ".");
	struct cached_build build;

	if (!dir)
		return neg_errno();
	for (const struct dirent *entry; (entry = readdir(dir));)
		if (describe_build(builds_fd, entry->d_name, &build) && vec_push(builds, build))
			return -ENOMEM;
	vec_sort(builds, compare_builds);
	return 0;
}

int build_cache_list(const char *cache_dir, cached_build_vec *builds, struct error *err)
{
	auto_close int fd = open_builds(cache_dir);
	int ret = fd < 0 ? fd : list_builds(fd, builds);

	return !ret || ret == -ENOENT ? 0
				      : error_sys(err, ret, "cannot read the cache %s", cache_dir);
}

/* A cache that is over the default was filled under a larger limit, which nobody recorded. */
static uint64_t own_limit(const struct build_cache *cache)
{
	if (cache->state.max_bytes || cache->total_bytes <= BUILD_CACHE_DEFAULT_BYTES)
		return cache->state.max_bytes ?: BUILD_CACHE_DEFAULT_BYTES;
	log_warn("the cache %s is over 4G and its limit is unknown, so it is not kept to any size",
		 cache->dir);
	return INT64_MAX;
}

static int take_stock(struct build_cache *cache, struct error *err)
{
	int ret;

	if (cache->is_listed)
		return 0;
	cache->idle.len = cache->total_bytes = 0;
	ret = list_builds(cache->builds_fd, &cache->idle);
	if (ret)
		return error_sys(err, ret, "cannot read the cache %s", cache->dir);
	vec_for_each(build, &cache->idle)
		cache->total_bytes += build->size_bytes;
	if (cache->max_bytes == BUILD_CACHE_OWN_LIMIT)
		cache->max_bytes = own_limit(cache);
	cache->is_listed = true;
	return 0;
}

int build_cache_remember_limit(struct build_cache *cache, struct error *err)
{
	int ret = take_stock(cache, err);

	if (ret || cache->total_bytes > cache->max_bytes)
		return ret;
	cache->state.max_bytes = cache->max_bytes;
	ret = cache_state_save(&cache->state, cache->builds_fd);
	return ret ? error_sys(err, ret, "cannot save the limit of the cache %s", cache->dir) : 0;
}

/* Takes a build off the idle list, and returns its size there. */
static uint64_t claim(struct build_cache *cache, const struct build_id *id)
{
	vec_for_each(build, &cache->idle) {
		uint64_t size_bytes = build->size_bytes;

		if (build_id_equal(&build->id, id)) {
			vec_remove(&cache->idle, (size_t)(build - cache->idle.items), 1);
			return size_bytes;
		}
	}
	return 0;
}

int build_cache_remove(struct build_cache *cache, const struct build_id *id)
{
	char text[BUILD_ID_TEXT_BYTES];
	auto_closedir DIR *dir = list_dir(cache->builds_fd, build_id_format(id, text));

	if (!dir)
		return neg_errno();
	for (const struct dirent *entry; (entry = readdir(dir));)
		unlinkat(dirfd(dir), entry->d_name, 0);
	if (unlinkat(cache->builds_fd, text, AT_REMOVEDIR))
		return neg_errno();
	cache->total_bytes -= claim(cache, id);
	return 0;
}

/* Removes idle builds last used before `oldest_ns`, and others until `more_bytes` fit. */
static int evict(struct build_cache *cache, uint64_t more_bytes, uint64_t oldest_ns,
		 cached_build_vec *removed, struct error *err)
{
	while (cache->idle.len && (cache->total_bytes + more_bytes > cache->max_bytes ||
				   cache->idle.items[0].used_ns < oldest_ns)) {
		struct cached_build build = cache->idle.items[0];
		char text[BUILD_ID_TEXT_BYTES];
		int ret = build_cache_remove(cache, &build.id);

		if (ret)
			return error_sys(err, ret, "cannot remove %s from the cache %s",
					 build_id_format(&build.id, text), cache->dir);
		if (vec_push(removed, build))
			return -ENOMEM;
	}
	return 0;
}

int build_cache_prune(struct build_cache *cache, uint64_t max_age_ns, cached_build_vec *removed,
		      struct error *err)
{
	uint64_t wall_ns = cache->state.advanced.wall_ns;
	uint64_t now_ns = MIN(wall_ns, cache->state.believed_ns);
	int ret = take_stock(cache, err)
			  ?: evict(cache, 0, now_ns - MIN(max_age_ns, now_ns), removed, err);

	if (!ret && cache->idle.len && cache->idle.items[0].used_ns + max_age_ns < wall_ns)
		log_warn("kept builds that only the clock makes old: it may have jumped since the "
			 "cache "
			 "was last changed, and is believed once it has run on for a day");
	return ret;
}

/* Nothing is removed for an item that cannot fit. */
static int make_room(struct build_cache *cache, const char *name, uint64_t more_bytes,
		     struct error *err)
{
	uint64_t needed_bytes = cache->total_bytes + more_bytes;
	cached_build_vec removed auto_vec = { 0 };
	int ret;

	vec_for_each(build, &cache->idle)
		needed_bytes -= build->size_bytes;
	if (needed_bytes > cache->max_bytes)
		return error_set(err, -ENOSPC,
				 "cannot add %s: the cache would need %" PRIu64
				 " bytes, and its limit is %" PRIu64 "; raise it with --max-size",
				 name, needed_bytes, cache->max_bytes);
	ret = evict(cache, more_bytes, 0, &removed, err);
	vec_for_each(build, &removed)
		log_info("removed %s from the cache to make room", build->name);
	return ret;
}

static int save_item(const struct build_cache *cache, const char *dir_name, const char *name,
		     const char *item, const void *data, size_t size)
{
	const struct timespec believed = timespec_of(cache->state.believed_ns);
	auto_close int fd = make_dir(cache->builds_fd, dir_name);
	int ret = fd < 0 ? fd : outfile_save(fd, item, 0600, data, size, true);

	ret = ret ?: outfile_save(fd, NAME_FILE, 0600, name, strlen(name), false);
	/* Under a clock that was set back, the build would else be old from the start. */
	if (!ret && cache->state.believed_ns > realtime_ns())
		futimens(fd, (struct timespec[]){ believed, believed });
	return ret;
}

static uint64_t item_bytes(const struct build_cache *cache, const struct build_id *id,
			   const char *item)
{
	auto_close int fd = build_cache_read(cache->dir, id, item);
	struct stat st;

	return fd < 0 || fstat(fd, &st) ? 0 : (uint64_t)st.st_size;
}

int build_cache_write(struct build_cache *cache, const struct build_id *id, const char *name,
		      const char *item, const void *data, size_t size, struct error *err)
{
	uint64_t old_bytes = item_bytes(cache, id, item);
	char text[BUILD_ID_TEXT_BYTES];
	int ret = take_stock(cache, err);

	if (ret)
		return ret;
	claim(cache, id);
	ret = make_room(cache, name, size - MIN(size, old_bytes), err);
	if (ret)
		return ret;
	ret = save_item(cache, build_id_format(id, text), name, item, data, size);
	if (ret)
		return error_sys(err, ret, "cannot add %s to the cache %s", name, cache->dir);
	cache->total_bytes += size - old_bytes;
	return 0;
}
