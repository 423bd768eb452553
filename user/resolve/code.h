/*
 * Reads the machine code of a saved profile's functions, user or kernel, for `kprof annotate`. A
 * profile holds no code, so the sampled build is found again by its build ID; another build is
 * never used. Read a function, then ask code_reader_describe() for the lines and branch targets in
 * it.
 *
 * An address here is the ELF file's, or an offset from _stext or a module's base.
 */
#pragma once

#include "base/container/buf.h"
#include "profile/profile.h"
#include "symbols/elf/find/finder.h"

#define FUNCTION_MAX_BYTES (16 * MIB)

struct function_code {
	uint64_t offset;    /* of its first byte, as a location's */
	uint64_t address;   /* of its first byte */
	struct buf bytes;   /* the caller frees it */
	uint16_t machine;   /* ELF's e_machine */
	const char *origin; /* of kernel code, such as "/proc/kcore"; else NULL */
};

struct code_reader;

/* Both arguments must outlive it. 0 or -ENOMEM. */
int code_reader_new(const struct profile *profile, const struct symbol_sources *sources,
		    struct code_reader **reader);
void code_reader_free(struct code_reader *reader);
DEFINE_CLEANUP(struct code_reader *, code_reader_free);

/* The function that holds a user or kernel location. An error says what to supply. */
int code_reader_read(struct code_reader *reader, const struct profile_location *location,
		     struct function_code *code, struct error *err);

/* What lies at an address in the file that was read last. It holds until the next call. */
bool code_reader_describe(struct code_reader *reader, uint64_t address, struct symbol *symbol);
