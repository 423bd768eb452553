#include "object/object.h"

#include <fcntl.h>
#include <sys/auxv.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "base/container/hashmap.h"
#include "base/error.h"
#include "base/io/file.h"

static int identify(struct object *object)
{
	struct stat st;

	if (object->fd < 0) {
		object->id = hash_bytes(object->path, strlen(object->path));
		return 0;
	}
	if (fstat(object->fd, &st))
		return neg_errno();
	object->size_bytes = (uint64_t)st.st_size;
	object->modified_ns = timespec_ns(st.st_mtim);

	const uint64_t identity[] = { st.st_dev, st.st_ino, object->size_bytes, object->modified_ns,
				      timespec_ns(st.st_ctim) };

	object->id = hash_bytes(identity, sizeof(identity));
	return 0;
}

int object_new(int fd, const char *path, struct root *root, struct object **object)
{
	struct object *made with_cleanup(object_unrefp) = malloc(sizeof(*made));
	int ret;

	if (!made) {
		close_fd(&fd);
		return -ENOMEM;
	}
	*made = (struct object){ .path = strdup(path),
				 .root = root_ref(root),
				 .fd = fd,
				 .refs = 1,
				 .lock = PTHREAD_MUTEX_INITIALIZER };
	ret = made->path ? identify(made) : -ENOMEM;
	if (!ret)
		*object = take_ptr(made);
	return ret;
}

static int new_member(int fd, const char *path, struct root *root,
		      const struct archive_member *member, struct object **object)
{
	const int ret = object_new(fd, path, root, object);

	if (!ret && member->size) {
		const uint64_t identity[] = { (*object)->id, member->start_off };

		(*object)->id = hash_bytes(identity, sizeof(identity));
		(*object)->member_off = member->start_off;
		(*object)->member_bytes = member->size;
	}
	return ret;
}

int object_new_member(const struct object *outer, const struct archive_member *member,
		      struct object **object)
{
	auto_buf struct buf path = { 0 };
	int fd;

	buf_printf(&path, "%s%s", outer->path, member->suffix);
	if (path.failed)
		return -ENOMEM;
	fd = fcntl(outer->fd, F_DUPFD_CLOEXEC, 0);
	return new_member(fd < 0 ? neg_errno() : fd, path.data, outer->root, member, object);
}

int object_open_path(const char *path, struct object **object)
{
	struct archive_member member;
	int fd = archive_open_path(-1, path, &member);

	return fd < 0 ? fd : new_member(fd, path, NULL, &member, object);
}

int object_open_vdso(struct object **object)
{
	/* NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel passes it as a number */
	const Elf64_Ehdr *image = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
	auto_close int fd = -1;
	int ret;

	if (!image)
		return -ENOENT;
	fd = memfd_create("vdso", MFD_CLOEXEC);
	if (fd < 0)
		return neg_errno();
	/* The section headers come last. */
	ret = file_write_all(fd, image,
			     image->e_shoff + (size_t)image->e_shnum * image->e_shentsize);
	return ret ? ret : object_new(take_fd(fd), "[vdso]", NULL, object);
}

struct object *object_ref(struct object *object)
{
	if (object)
		object->refs++;
	return object;
}

void object_unref(struct object *object)
{
	if (!object || --object->refs)
		return;
	close_fd(&object->fd);
	root_unref(object->root);
	free(object->path);
	free(object);
}

bool object_is_unchanged(const struct object *object)
{
	struct stat st;

	/* Not ctime: deleting or renaming the file changes that, and leaves its bytes alone. */
	return object->fd >= 0 && !fstat(object->fd, &st) &&
	       (uint64_t)st.st_size == object->size_bytes &&
	       timespec_ns(st.st_mtim) == object->modified_ns;
}

static int open_unchanged(const struct object *object, struct elf_file **file)
{
	const struct archive_member member = { object->member_off, object->member_bytes, "" };

	return object_is_unchanged(object) ? elf_file_open_member(object->fd, &member, file)
					   : -ESTALE;
}

static uint64_t loaded_end_off(const struct elf_file *file)
{
	uint64_t end_off = 0;

	vec_for_each(segment, &file->segments) {
		if (segment->p_type == PT_LOAD)
			end_off = MAX(end_off, segment->p_offset + segment->p_filesz);
	}
	return end_off;
}

static void read_headers(struct object *object)
{
	struct elf_file *file with_cleanup(elf_file_closep) = NULL;
	char magic[SELFMAG];

	pthread_mutex_lock(&object->lock);
	if (!object->is_probed) {
		object->is_elf =
			object->fd < 0
				? object->fd != -ENOEXEC
				: (!file_read_at(object->fd, magic, SELFMAG, object->member_off) &&
				   !memcmp(magic, ELFMAG, SELFMAG));
		if (object->is_elf && !open_unchanged(object, &file)) {
			object->build_id = file->build_id;
			object->loaded_end_off = object->member_off + loaded_end_off(file);
		}
		object->is_probed = true;
	}
	pthread_mutex_unlock(&object->lock);
}

static inline void probe(struct object *object)
{
	if (!object->is_probed)
		read_headers(object);
}

const struct build_id *object_build_id(struct object *object)
{
	probe(object);
	return &object->build_id;
}

bool object_is_elf(struct object *object)
{
	probe(object);
	return object->is_elf;
}

bool object_is_elf_at(struct object *object, uint64_t file_off)
{
	return object_is_elf(object) &&
	       (!object->loaded_end_off || file_off < object->loaded_end_off);
}

enum cause object_open_elf(struct object *object, struct elf_file **file)
{
	struct elf_file *opened with_cleanup(elf_file_closep) = NULL;
	const struct build_id *expected = object_build_id(object);
	int ret = open_unchanged(object, &opened);

	if (object->fd == -EMFILE || object->fd == -ENFILE)
		return CAUSE_NO_DESCRIPTOR;
	if (ret == -ENOMEM)
		return CAUSE_OUT_OF_MEMORY;
	if (ret)
		return ret == -ESTALE ? CAUSE_FILE_GONE : CAUSE_BAD_ELF;
	if (expected->size && !build_id_equal(expected, &opened->build_id))
		return CAUSE_FILE_GONE;
	*file = take_ptr(opened);
	return CAUSE_NONE;
}
