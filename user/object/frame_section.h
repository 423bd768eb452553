/*
 * The encoding of .eh_frame and .debug_frame. Each is a run of entries: a frame description entry
 * (FDE) for each function, and common information entries (CIEs) that FDEs share. This decodes one
 * entry at a time; fde_table.h finds the sections and searches them.
 */
#pragma once

#include "object/fde_table.h"

struct frame_section {
	struct cursor bytes;
	uint64_t elf_vaddr; /* of the first byte */
	uint8_t word_bytes;
	bool is_debug_frame;
};

enum frame_entry {
	CFI_ENTRY_FDE,
	CFI_ENTRY_CIE,
	CFI_ENTRY_DAMAGED, /* but its length holds, so the next can be read */
	CFI_ENTRY_END,
};

/* Reads the entry at `*pos`, and moves that to the next. `fde` is set only for an FDE. */
enum frame_entry frame_section_read(const struct frame_section *section, uint64_t *pos,
				    struct fde *fde);

/*
 * Reads an address in a DW_EH_PE_* encoding from `at`, which lies within the section's bytes. An
 * encoding that needs more than the section to decode fails the cursor.
 */
uint64_t frame_section_address(const struct frame_section *section, struct cursor *at,
			       uint8_t encoding);
