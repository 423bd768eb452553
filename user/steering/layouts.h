/*
 * Layouts: where a runtime's structures lie in one process, which its BPF part needs to read them.
 *
 * A forked child finds its parent's layout under the same key, and may outlive the parent, so none
 * is ever deleted. The maps drop the least recently used, and a sample that shows a layout to be
 * missing has it sent again.
 */
#pragma once

#include "capture/bpf/tables.h"
#include "proc/system.h"
#include "runtime/finder.h"

struct bpf_part bpf_part_of(const struct runtime *runtime, uint32_t number);

/* As steering_send_layouts(). A runtime's first layout has its BPF part loaded. */
void bpf_layouts_send(const struct bpf_tables *tables, const struct system *system,
		      const struct process *process, const struct process_runtimes *runtimes,
		      const struct sample_record *sample);
