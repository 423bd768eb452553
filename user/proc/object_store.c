#include "proc/object_store.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/sysmacros.h>

#include "base/clock.h"
#include "base/container/hashmap.h"
#include "base/io/file.h"
#include "base/text/text.h"
#include "proc/procfs.h"
#include "proc/snapshot.h"

#define TRIM_EVERY_OPENS 32
#define SPARE_DESCRIPTORS 256 /* for outputs and sockets, however many files processes map */
#define VDSO_MAX_BYTES (64 * KIB)

/* An open file keeps its inode's number from being used again. */
struct file_key {
	struct root *root;
	uint64_t device, inode, path_hash;
	uint64_t member_off;
};

struct stored_file {
	struct object *object;
	uint64_t changed_ns; /* its ctime */
	uint64_t used_ns;
	uint64_t members_off; /* see archive_members_off() */
	bool is_ambiguous;    /* another snapshot's file may have the same key */
};

struct root_key {
	uint64_t mount_id, inode;
};

struct object_store {
	const struct system *system;
	int fd_limit;
	struct hashmap files, roots;
	struct root_key own_root;
	struct object *vdso;
	unsigned int opened_since_trim;
	struct mapping_witness witness;
	int mounts_fd;
	uint64_t mounts_changed_ns;
};

static int identify_root(int dir_fd, const char *path, struct root_key *key)
{
	struct statx st;

	if (statx(dir_fd, path, AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_INO | STATX_MNT_ID, &st))
		return neg_errno();
	*key = (struct root_key){ st.stx_mnt_id, st.stx_ino };
	return 0;
}

struct object_store *object_store_new(const struct system *system)
{
	struct object_store *store = calloc(1, sizeof(*store));
	struct rlimit limit = { 0 };

	if (!store)
		return NULL;
	getrlimit(RLIMIT_NOFILE, &limit);
	store->system = system;
	store->fd_limit = (int)MIN(limit.rlim_cur, INT32_MAX);
	store->fd_limit -= MIN(SPARE_DESCRIPTORS, store->fd_limit / 8);
	store->files = HASHMAP_INIT(struct file_key, struct stored_file);
	store->roots = HASHMAP_INIT(struct root_key, struct root *);
	store->mounts_fd = -1;
	identify_root(AT_FDCWD, "/", &store->own_root);
	return store;
}

void object_store_free(struct object_store *store)
{
	if (!store)
		return;
	hashmap_for_each(struct stored_file, file, &store->files)
		object_unref(file->object);
	hashmap_for_each(struct root *, root, &store->roots)
		root_unref(*root);
	hashmap_free(&store->files);
	hashmap_free(&store->roots);
	object_unref(store->vdso);
	close_fd(&store->mounts_fd);
	free(store);
}

void object_store_set_witness(struct object_store *store, struct mapping_witness witness)
{
	store->witness = witness;
	store->mounts_fd = openat(store->system->proc_fd, "self/mountinfo", O_RDONLY | O_CLOEXEC);
}

void object_store_check_mounts(struct object_store *store)
{
	if (poll(&(struct pollfd){ .fd = store->mounts_fd, .events = POLLPRI }, 1, 0) > 0)
		store->mounts_changed_ns = clock_monotonic_ns(store->system->clock);
}

const struct system *object_store_system(const struct object_store *store)
{
	return store->system;
}

struct root *object_store_get_root(struct object_store *store, uint32_t tid)
{
	char path[PROC_PATH_BYTES];
	struct root **stored, *root;
	auto_close int fd = -1;
	struct root_key key;

	if (identify_root(store->system->proc_fd, procfs_path(path, tid, "root"), &key))
		return NULL;
	stored = hashmap_get(&store->roots, &key);
	if (stored)
		return root_ref(*stored);
	fd = openat(store->system->proc_fd, path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (fd < 0 || fd >= store->fd_limit || identify_root(fd, "", &key))
		return NULL;
	root = root_new(take_fd(fd), memcmp(&key, &store->own_root, sizeof(key)) != 0);
	stored = root ? hashmap_put(&store->roots, &key, NULL) : NULL;
	if (stored && !*stored)
		*stored = root_ref(root);
	return root;
}

static uint64_t changed_ns_of(const struct object *object)
{
	struct stat st;

	return fstat(object->fd, &st) ? 0 : timespec_ns(st.st_ctim);
}

/* A new reference, unless the file has been changed in place since it was opened. */
static struct object *find_file(struct object_store *store, const struct file_key *key)
{
	struct stored_file *file = hashmap_get(&store->files, key);

	if (!file || file->changed_ns != changed_ns_of(file->object))
		return NULL;
	file->used_ns = clock_monotonic_ns(store->system->clock);
	return object_ref(file->object);
}

/* Turns a descriptor that must be left free into -EMFILE. The kernel gives the lowest free one. */
static int within_limit(const struct object_store *store, int fd)
{
	if (fd < store->fd_limit)
		return fd;
	close(fd);
	return -EMFILE;
}

/* btrfs and overlayfs report devices without a disk. A disk's file in an overlay is unique. */
static bool is_ambiguous(const struct file_key *key, const struct object *object)
{
	return !major(key->device) && snapshot_kind_of(object->fd);
}

/* Takes a reference, unless the object is gone. */
static void keep_file(struct object_store *store, const struct file_key *key, struct object *object)
{
	const uint64_t now_ns = clock_monotonic_ns(store->system->clock);
	struct stored_file *file = object->fd < 0 ? NULL : hashmap_put(&store->files, key, NULL);

	if (!file)
		return;
	object_unref(file->object);
	*file = (struct stored_file){ .object = object_ref(object),
				      .changed_ns = changed_ns_of(object),
				      .used_ns = now_ns,
				      .members_off = archive_members_off(object->fd),
				      .is_ambiguous = is_ambiguous(key, object) };
	if (++store->opened_since_trim >= TRIM_EVERY_OPENS)
		object_store_trim(store, now_ns);
}

/* Takes over `fd`, which may be negative. */
static int add_file(struct object_store *store, const struct file_key *key, int fd,
		    const char *path, struct root *root, struct object **object)
{
	const int ret = object_new(fd, path, root, object);

	if (!ret)
		keep_file(store, key, *object);
	return ret;
}

static int open_file(struct object_store *store, const struct process *process,
		     const struct map_entry *entry, const char *path, const struct root *root)
{
	struct mapped_file wanted = {
		store->system, process, entry, path, root, store->witness, 0
	};
	int fd = -EMFILE;

	object_store_check_mounts(store);
	wanted.mounts_changed_ns = store->mounts_changed_ns;
	for (int attempt = 0; attempt < 2 && fd == -EMFILE; attempt++) {
		if (attempt)
			object_store_trim(store, UINT64_MAX); /* closes every idle file */
		fd = within_limit(store, mapped_file_open(&wanted));
	}
	return fd;
}

static bool is_same_file(int fd, int other_fd)
{
	struct stat st, other;

	return !fstat(fd, &st) && !fstat(other_fd, &other) && st.st_dev == other.st_dev &&
	       st.st_ino == other.st_ino;
}

static int get_whole_file(struct object_store *store, const struct process *process,
			  const struct map_entry *entry, const struct file_key *key,
			  struct object **object)
{
	struct object *known with_cleanup(object_unrefp) = find_file(store, key);
	const struct stored_file *file = known ? hashmap_get(&store->files, key) : NULL;
	auto_free char *path = NULL;
	auto_close int fd = -1;

	if (!file || file->is_ambiguous) {
		path = strndup(entry->name, map_entry_path_length(entry));
		if (!path)
			return -ENOMEM;
		fd = open_file(store, process, entry, path, key->root);
		if (!known || fd < 0 || !is_same_file(fd, known->fd))
			return add_file(store, key, take_fd(fd), path, key->root, object);
	}
	*object = take_ptr(known);
	return 0;
}

/* Exchanges a file for its member at `file_off`, if it has one there. */
static int enter_archive(struct object_store *store, struct file_key key, uint64_t file_off,
			 struct object **object)
{
	const struct stored_file *file = hashmap_get(&store->files, &key);
	struct object *outer with_cleanup(object_unrefp) = NULL;
	struct archive_member member;
	int ret;

	if (!file || file->object != *object || file_off < file->members_off ||
	    !archive_member_at((*object)->fd, file_off, &member))
		return 0;
	outer = take_ptr(*object);
	key.path_hash = outer->id;
	key.member_off = member.start_off;
	*object = find_file(store, &key);
	if (*object)
		return 0;
	ret = object_new_member(outer, &member, object);
	if (ret)
		return ret;
	(*object)->fd = within_limit(store, (*object)->fd);
	keep_file(store, &key, *object);
	return 0;
}

static int get_file(struct object_store *store, const struct process *process,
		    const struct map_entry *entry, struct object **object)
{
	const struct file_key key = {
		.root = process->root && process->root->is_foreign ? process->root : NULL,
		.device = entry->device,
		.inode = entry->inode,
		.path_hash = hash_bytes(entry->name, map_entry_path_length(entry)),
	};

	return get_whole_file(store, process, entry, &key, object)
		       ?: enter_archive(store, key, entry->file_off, object);
}

/* A 32-bit process has another vdso than kprof's, which only its own memory shows. */
static int get_vdso32(struct object_store *store, const struct process *process,
		      const struct map_entry *entry, struct object **object)
{
	const size_t size = MIN(entry->end - entry->start, VDSO_MAX_BYTES);
	auto_free char *image = malloc(size);
	struct file_key key = { 0 };
	int fd = -1;

	if (!image)
		return -ENOMEM;
	if (!process_read_memory(process, entry->start, image, size)) {
		key.path_hash = hash_bytes(image, size);
		*object = find_file(store, &key);
		if (*object)
			return 0;
		fd = memfd_create("vdso", MFD_CLOEXEC);
		if (fd >= 0 && file_write_all(fd, image, size))
			close_fd(&fd);
	}
	return add_file(store, &key, within_limit(store, fd), entry->name, NULL, object);
}

int object_store_get(struct object_store *store, const struct process *process,
		     const struct map_entry *entry, struct object **object)
{
	const enum map_kind kind = map_entry_kind(entry);
	int ret;

	*object = NULL;
	if (kind == MAP_KIND_ANONYMOUS)
		return 0;
	/* It has nothing to parse, and its mappings change too fast to open it by them. */
	if (starts_with(entry->name, DOTNET_MEMORY_PATH))
		return object_new(-ENOEXEC, DOTNET_MEMORY_PATH, NULL, object);
	if (kind == MAP_KIND_FILE)
		return get_file(store, process, entry, object);
	if (entry->start <= UINT32_MAX)
		return get_vdso32(store, process, entry, object);
	ret = store->vdso ? 0 : object_open_vdso(&store->vdso);
	if (ret)
		return object_new(ret, entry->name, NULL, object);
	*object = object_ref(store->vdso);
	return 0;
}

static bool drop_idle_file(const void *key UNUSED, void *value, void *ctx)
{
	const struct stored_file *file = value;

	if (file->object->refs > 1 || file->used_ns > *(const uint64_t *)ctx)
		return false;
	object_unref(file->object);
	return true;
}

static bool drop_idle_root(const void *key UNUSED, void *value, void *ctx UNUSED)
{
	struct root *root = *(struct root **)value;

	if (root->refs > 1)
		return false;
	root_unref(root);
	return true;
}

static int newest_first(const void *a, const void *b)
{
	return COMPARE(*(const uint64_t *)b, *(const uint64_t *)a);
}

void object_store_trim(struct object_store *store, uint64_t now_ns)
{
	uint64_t cutoff_ns = now_ns - MIN(now_ns, OBJECT_STORE_IDLE_SECONDS * NS_PER_SEC);
	VEC(uint64_t) idle auto_vec = { 0 };

	hashmap_for_each(struct stored_file, file, &store->files) {
		if (file->object->refs == 1 && vec_push(&idle, file->used_ns))
			cutoff_ns = UINT64_MAX;
	}
	if (idle.len > OBJECT_STORE_IDLE_MAX) {
		vec_sort(&idle, newest_first);
		cutoff_ns = MAX(cutoff_ns, idle.items[OBJECT_STORE_IDLE_MAX]);
	}
	if (idle.len || cutoff_ns == UINT64_MAX)
		hashmap_remove_if(&store->files, drop_idle_file, &cutoff_ns);
	hashmap_remove_if(&store->roots, drop_idle_root, NULL);
	store->opened_since_trim = 0;
}
