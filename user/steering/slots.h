/*
 * The single words that BPF sends of a stack that is too large to copy.
 *
 * Outer frames seldom move, so the addresses that a thread's recent walks read are likely to finish
 * its next walk too. The table holds them newest first. It also guides the choice of far memory: it
 * has the inside of a huge frame to leave out, and places in other stacks to add.
 */
#pragma once

#include "capture/bpf/tables.h"
#include "unwind/unwinder.h"

/* Puts the addresses that a walk has read first among those of the sample's thread. */
void bpf_slots_add(const struct bpf_tables *tables, const struct sample_record *sample,
		   const struct unwind_hints *hints);

/* Has BPF send the memory around an address in another stack, at which a walk was cut. */
void bpf_slots_add_other_stack(const struct bpf_tables *tables, const struct sample_record *sample,
			       uint64_t runtime_addr);

/* If a word of the copy led to that stack, has BPF follow it in every process of this name. */
void bpf_slots_add_link(const struct bpf_tables *tables, const struct sample_record *sample,
			const struct unwind_hints *hints);
