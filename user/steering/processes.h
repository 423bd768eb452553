/*
 * The processes that are walked in BPF, and what it has been told of where their code lies.
 *
 * Change a process's table with bpf_process_map() and bpf_process_set_claims(), then send it.
 * Samples that were walked by an older table may still be queued. So each table has a version,
 * which its samples carry, and bpf_process_knew() tells whether that version was right about a
 * frame.
 */
#pragma once

#include "base/container/hashmap.h"
#include "capture/bpf/tables.h"
#include "unwind/unwinder.h"

struct told_range {
	struct walk_range range;
	uint32_t since_version; /* the first table that had it */
};

struct bpf_process {
	struct walk_process_key key;
	uint64_t used_at;    /* the clock at its last sample */
	uint64_t generation; /* of the mappings that the ranges were last checked against */
	bool is_changed;     /* since the table was last sent */
	VEC(struct told_range) ranges; /* sorted */
	struct code_claim claims[CODE_CLAIMS_MAX];
	size_t claim_count;
	uint32_t claims_since_version; /* older tables walked claimed code by the wrong rules */
};

struct bpf_processes {
	const struct bpf_tables *tables; /* borrowed */
	bool is_fp_only;
	size_t processes_max;
	struct hashmap by_serial;
	uint32_t version; /* of the table that was sent last, for whichever process */
	uint64_t clock;	  /* counts samples */
};

void bpf_processes_init(struct bpf_processes *processes, const struct bpf_tables *tables,
			bool is_fp_only);
void bpf_processes_free(struct bpf_processes *processes);

/*
 * The first gives NULL if the process is not walked, and the second if there is no room for it. The
 * result holds until a process is added or removed.
 */
struct bpf_process *bpf_processes_find(struct bpf_processes *processes,
				       const struct process *process);
struct bpf_process *bpf_processes_add(struct bpf_processes *processes,
				      const struct process *process,
				      const struct sample_record *sample);

void bpf_processes_remove(struct bpf_processes *processes, uint64_t serial);

/* Adds one of the process's mappings to its table. */
void bpf_process_map(const struct bpf_processes *processes, struct bpf_process *walked,
		     const struct process *process, const struct mapping *mapping);

/* Replaces the claims of the process's runtimes. There are at most CODE_CLAIMS_MAX. */
void bpf_process_set_claims(const struct bpf_processes *processes, struct bpf_process *walked,
			    const struct code_claim *claims, size_t count);

/* Whether the table of this version told the truth about the frame's mapping. */
bool bpf_process_knew(const struct bpf_processes *processes, const struct bpf_process *walked,
		      uint32_t version, const struct unwind_frame *frame);

/* Drops what no longer holds of the process's mappings, and sends BPF the table if it changed. */
void bpf_process_send(struct bpf_processes *processes, struct bpf_process *walked,
		      const struct process *process);
