/*
 * From a frame's file offset to its ELF address. A debug file does not tell the binary's offsets,
 * so a mapping carries its code segments as text: "FILE_OFF+SIZE@ELF_VADDR,...", in hex.
 */
#pragma once

#include "object/elf_file.h"
#include "profile/profile.h"
#include "symbols/elf/layout.h"

/* Notes the binary's segments in the mapping. 0 or -ENOMEM. */
int segments_note(struct profile *profile, uint32_t mapping, const struct elf_file *binary);

/* False if the text, which may come from any file, has no segment that holds the offset. */
bool segments_to_vaddr(const char *text, uint64_t file_off, uint64_t *elf_vaddr);

/* The addresses of the first; empty if there is none. */
struct code_range segments_first(const char *text);
