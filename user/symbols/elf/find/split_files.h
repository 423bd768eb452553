/*
 * Where the split DWARF of one program may lie: its package, and each unit's .dwo. A large program
 * has thousands of those, so they are looked for only when a unit is needed, long after the finder
 * is done. Which candidate is the right one is for dwarf/split.h to judge.
 */
#pragma once

#include "object/elf_file.h"
#include "object/root.h"
#include "symbols/sources.h"

struct split_files;

/*
 * `path` is the program's within `root`, and `debug_path` its debug file's. Any of the three may be
 * NULL. `sources`' strings must outlive the result, which is NULL if memory runs out.
 */
struct split_files *split_files_new(const struct symbol_sources *sources, struct root *root,
				    const char *path, const char *debug_path);
void split_files_free(struct split_files *files);

/*
 * Opens a candidate, counted from 0, for the .dwo that a compiler in `dir` wrote as `name`. `dir`
 * may be NULL. 0, -ENOENT after the last one, or -ENOMEM.
 */
int split_files_open(const struct split_files *files, const char *dir, const char *name,
		     size_t number, struct elf_file **file);
