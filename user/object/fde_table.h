/*
 * A file's frame description entries, by address. An FDE gives the bounds of one function, also in
 * a stripped file, and holds the program that tells how to unwind it.
 *
 * They come from .eh_frame, and from .debug_frame for code that the former leaves out. With an
 * .eh_frame_hdr nothing is read until it is asked for; without one, the first search builds an
 * index of 16 bytes a function. Section headers are needed only for .debug_frame.
 */
#pragma once

#include "object/elf_file.h"

/* Limits for a file without .eh_frame_hdr. Chromium has about 700,000 functions. */
#define FDE_INDEX_MAX (4 * MIB)
#define DEBUG_FRAME_BYTES_MAX (256 * MIB)

/* What FDEs share: a common information entry. */
struct cie {
	uint64_t code_align;
	int64_t data_align;
	uint64_t return_column;
	uint8_t address_encoding; /* DW_EH_PE_* */
	uint8_t word_bytes;
	bool has_augmentation_data;
	bool is_signal_frame;
	struct cursor instructions;
};

struct fde {
	uint64_t start, end; /* ELF addresses */
	struct cie cie;
	struct cursor instructions;
	uint64_t instructions_vaddr; /* from which an address among them may count */
};

struct fde_table;

/* 0 or -ENOMEM; a file with no FDEs gives an empty table. `file` must outlive it. */
int fde_table_open(const struct elf_file *file, struct fde_table **table);
void fde_table_close(struct fde_table *table);
DEFINE_CLEANUP(struct fde_table *, fde_table_close);

/* 0, -ENOENT if none covers the address, -EINVAL if the tables are damaged there, or -ENOMEM. */
int fde_table_find(struct fde_table *table, uint64_t elf_vaddr, struct fde *fde);

/* The heap memory that it holds. */
size_t fde_table_bytes(const struct fde_table *table);
