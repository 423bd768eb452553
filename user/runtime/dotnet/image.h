/*
 * An assembly's PE image in a process: just enough of it to find its metadata (ECMA-335 II.25).
 *
 * Assemblies are read from memory and never from files, so one that is deleted, bundled, compressed
 * or loaded from bytes is like any other. The runtime maps an image with precompiled code section
 * by section, and leaves any other as it lies in its file.
 */
#pragma once

#include "proc/process.h"

#define DOTNET_SECTIONS_MAX 96 /* as for Windows' own loader */

/* A range of a process's memory. */
struct dotnet_span {
	uint64_t addr, size;
};

/* False if it is no assembly, is damaged, or cannot be read. */
bool dotnet_image_find_metadata(const struct process *process, uint64_t image_addr,
				struct dotnet_span *metadata);
