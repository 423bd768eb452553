/*
 * A large .debug_info that zlib has compressed, of which only the units in use are in memory.
 *
 * The section is most of a program's DWARF, and a profile needs few of its units. So it is given
 * its full size in address space, but holds only each unit's header, from which libdw finds its way
 * between units. Before reading any entry of a unit, call sparse_info_load() for it.
 *
 * Opening runs through the whole stream once, so its checksum is verified before anything is read.
 * That pass saves zlib's state at intervals, and a unit is unpacked again from the nearest of them.
 */
#pragma once

#include "object/elf_file.h"

struct sparse_info;

/*
 * `stream` lies in `file`, and unpacks to `size` bytes. `out` is that many zeros from calloc().
 * Both must outlive the result. 0, -ENOEXEC if the stream or its checksum is wrong, or -ENOMEM.
 */
int sparse_info_open(const struct elf_file *file, struct cursor stream, unsigned char *out,
		     size_t size, struct sparse_info **info);
void sparse_info_free(struct sparse_info *info);
DEFINE_CLEANUP(struct sparse_info *, sparse_info_free);

/*
 * Unpacks the unit that holds `byte`, unless it is loaded or `byte` lies outside `out`. 0, -ENOMEM,
 * or -EINVAL if the file has changed since it was opened.
 */
int sparse_info_load(struct sparse_info *info, const void *byte);

/* Gives the pages of all loaded units back to the kernel, if they are more than `max_bytes`. */
void sparse_info_trim(struct sparse_info *info, size_t max_bytes);

/* About how much memory it holds, with the pages of `out` that are in use. */
size_t sparse_info_bytes(const struct sparse_info *info);
