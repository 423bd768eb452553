/*
 * A file that a process mapped as code, held open so that it outlives its name and the process.
 * It never changes and is counted by reference, so threads share it freely.
 *
 * Whatever is parsed from it goes in the parser's own bounded cache, under the object's `id`, with
 * an elf_file of its own. Such a cache holds no reference, and so no descriptor.
 */
#pragma once

#include <pthread.h>

#include "base/cause.h"
#include "object/elf_file.h"
#include "object/root.h"

struct object {
	/*
	 * A hash of the file's device, inode, size and times when it was opened. It tells this
	 * version of the file from any other on the same host, also in a later run.
	 */
	uint64_t id;
	char *path;	   /* as the process named it, without " (deleted)" */
	struct root *root; /* where `path` starts; NULL for kprof's own root */
	int fd;		   /* -errno if the file could not be opened */
	/* Where it lies in that file, if it is a member of an archive; else zeros. */
	uint64_t member_off, member_bytes;

	/* Private. `lock` guards the fields after it, which are read from the file on first use. */
	atomic_uint refs;
	uint64_t size_bytes, modified_ns;
	pthread_mutex_t lock;
	atomic_bool is_probed; /* once it is set, they are read without the lock */
	bool is_elf;
	struct build_id build_id;
	uint64_t loaded_end_off; /* of its last loadable segment; 0 if that is not known */
};

/*
 * Takes over `fd`, even when it fails, and takes a reference to `root`. A negative `fd` stands for
 * a file that was gone before it could be opened, or if it is -ENOEXEC, for one that is not ELF.
 */
int object_new(int fd, const char *path, struct root *root, struct object **object);

/* An object for a member of another, with a descriptor of its own. */
int object_new_member(const struct object *outer, const struct archive_member *member,
		      struct object **object);

/* A regular file of kprof's own root, or a member of one. */
int object_open_path(const char *path, struct object **object);

/* The kernel's vdso for processes of kprof's own word size, under the path "[vdso]". */
int object_open_vdso(struct object **object);

/* Both accept NULL. */
struct object *object_ref(struct object *object);
void object_unref(struct object *object);
DEFINE_CLEANUP(struct object *, object_unref);

/* Both read the file's headers on first use. A gone file has no build ID, and counts as ELF. */
const struct build_id *object_build_id(struct object *object);
bool object_is_elf(struct object *object);

/* Not so for what is appended to an ELF file, as the assemblies of a single-file .NET program. */
bool object_is_elf_at(struct object *object, uint64_t file_off);

/* False if it is gone, or has been written to since it was mapped. */
bool object_is_unchanged(const struct object *object);

/*
 * Opens it for parsing. Gives CAUSE_FILE_GONE also if it has been written to since it was mapped,
 * or else CAUSE_NO_DESCRIPTOR, CAUSE_BAD_ELF or CAUSE_OUT_OF_MEMORY.
 */
enum cause object_open_elf(struct object *object, struct elf_file **file);
