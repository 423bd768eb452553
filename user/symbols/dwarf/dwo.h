/*
 * The sections of a file of split DWARF: a .dwo, which holds one unit, or a package (.dwp), which
 * joins many and has an index of each unit's share of each section.
 */
#pragma once

#include "object/elf_file.h"

enum dwo_section {
	DWO_INFO,
	DWO_ABBREV,
	DWO_STR_OFFSETS,
	DWO_RNGLISTS,
	DWO_STR,
	DWO_INDEX,
	DWO_SECTION_COUNT,
};

/* A section that is absent has no bytes. */
struct dwo_sections {
	struct cursor of[DWO_SECTION_COUNT];
};

/* Zeroed is closed. */
struct dwo_file {
	struct elf_file *file;
	struct dwo_sections sections;
	void *unpacked[DWO_SECTION_COUNT];
	size_t unpacked_bytes;
};

/* Takes over `file`. 0, or an error of dwarf_section_read() with both closed. */
int dwo_file_open(struct dwo_file *dwo, struct elf_file *file);
void dwo_file_close(struct dwo_file *dwo);

/* Narrows a package's sections to one unit's share. False if its index does not list the unit. */
bool dwo_select_unit(struct dwo_sections *sections, uint64_t unit_id);
