/*
 * What an ELF file has to offer for naming, and which other files it points to. The finder uses
 * these calls to choose among the candidates for a build, and to learn what else to look for.
 */
#pragma once

#include "object/elf_file.h"

/* Each is better than the one before. */
enum names_level {
	NAMES_STRIPPED,
	NAMES_SYMBOLS,
	NAMES_DWARF,
};

/* NULL counts as stripped. */
enum names_level contents_names_level(const struct elf_file *file);

/* False for a debug file, which has only the headers of its code. */
bool contents_has_code(const struct elf_file *file);

/* .gnu_debuglink: a file name without a directory, and that file's CRC. NULL if there is none. */
const char *contents_debug_link(const struct elf_file *file, uint32_t *crc);
bool contents_crc_is(const struct elf_file *file, uint32_t crc);

/* .gnu_debugaltlink or .debug_sup: the path and build ID of dwz's shared file, or NULL. */
const char *contents_shared_link(const struct elf_file *file, struct build_id *id);
