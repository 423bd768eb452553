/* Executable memory as the kernel describes it, in /proc/PID/maps and in the perf side band. */
#pragma once

#include "base/macros.h"

struct map_entry {
	uint64_t start, end, file_off;
	uint64_t device; /* as makedev() gives it */
	uint64_t inode;
	uint64_t generation; /* of the inode; 0 if not known */
	uint64_t since_ns;   /* 0 if not known */
	const char *name;    /* a path, perhaps with " (deleted)"; or the like of "[vdso]"; or "" */
};

/* .NET maps its code twice from this file, to write it and to run it. */
#define DOTNET_MEMORY_PATH "/memfd:doublemapper"

enum map_kind {
	MAP_KIND_FILE,
	MAP_KIND_VDSO,
	MAP_KIND_ANONYMOUS,
};

/* False unless it is a well-formed line for executable memory. The name points into the line. */
bool maps_parse_line(const char *line, struct map_entry *entry);

enum map_kind map_entry_kind(const struct map_entry *entry);

/* The length of the name without " (deleted)". */
size_t map_entry_path_length(const struct map_entry *entry);
