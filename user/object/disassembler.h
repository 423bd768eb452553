/*
 * Machine code as text, for `kprof annotate`. It decodes x86 and arm64 whichever of them kprof runs
 * on, since a recording may come from another machine. Make one for an architecture, then decode
 * one instruction at a time. Capstone does the work, and is loaded on first use.
 */
#pragma once

#include "base/cleanup.h"
#include "base/error.h"

struct instruction {
	uint32_t size_bytes;
	uint64_t target; /* where it jumps or calls, if `has_target` */
	bool has_target;
	char mnemonic[32], operands[160]; /* "(bad)" for bytes that Capstone does not know */
};

struct disassembler;

/* `machine` is ELF's e_machine. x86 is in AT&T's syntax unless `intel_syntax`. */
int disassembler_new(unsigned int machine, bool intel_syntax, struct disassembler **disassembler,
		     struct error *err);
void disassembler_free(struct disassembler *disassembler);
DEFINE_CLEANUP(struct disassembler *, disassembler_free);

/* The instruction that `size` > 0 bytes start with. It takes from 1 to `size` of them. */
void disassembler_decode(struct disassembler *disassembler, const uint8_t *code, size_t size,
			 uint64_t address, struct instruction *instruction);
