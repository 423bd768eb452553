/* The processes that are walked in BPF, and what it has been told of where their code lies. */
#pragma once

#include "unwind/walk.h"
#include "wire/walk_tables.h"

struct bpf_process {
	struct walk_process_key key;
	uint64_t used_at;
	uint64_t generation; /* of the mappings that the ranges were last checked against */
	bool is_changed;
	VEC(struct told_range {
		struct walk_range range;
		uint32_t since_version;
	}) ranges;
};

struct bpf_processes {
	int fd;
	bool is_fp_only;
	size_t processes_max;
	struct hashmap by_serial;
	uint32_t version;
	uint64_t clock;
};

/* The descriptor stays the caller's. */
void bpf_processes_init(struct bpf_processes *processes, int fd, bool is_fp_only);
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

/* Whether the table of this version told the truth about the frame's mapping. */
bool bpf_process_knew(const struct bpf_processes *processes, const struct bpf_process *walked,
		      uint32_t version, const struct unwind_frame *frame);

/* Drops what no longer holds of the process's mappings, and sends BPF the table if it changed. */
void bpf_process_send(struct bpf_processes *processes, struct bpf_process *walked,
		      const struct process *process);
