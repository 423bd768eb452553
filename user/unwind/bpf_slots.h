/* The words that BPF sends of a stack that is too large to copy: those that recent walks read. */
#pragma once

#include "unwind/stack_memory.h"

/* Puts the words that `memory` was asked for first among the thread's. A failure costs a miss. */
void bpf_slots_add(int fd, const struct sample_record *sample, const struct unwind_memory *memory);
