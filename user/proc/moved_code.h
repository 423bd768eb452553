/*
 * Code that mremap() has moved. perf reports no such move, so a process's known mappings may name
 * one file where another's code runs. Two things show it:
 *
 * - A sample says what the kernel has mapped at its instruction pointer (struct leaf_mapping).
 * - A move over other code leaves the process with less executable memory than its mappings add up
 *   to. That also shows code that only calls other code, and so is never a sample's leaf.
 */
#pragma once

#include "proc/process.h"
#include "wire/records.h"

/* Whether the sample's leaf lies in other contents than the process is known to have there. */
bool moved_code_is_shown(const struct process *process, const struct sample_record *sample);

/*
 * The mapping that such a sample shows, with a borrowed object. False if it is of a file that the
 * process is not known to map.
 */
bool moved_code_identify(const struct process *process, const struct sample_record *sample,
			 struct mapping *moved);

/* By how many bytes the process's known mappings of files exceed all the code that it has. */
int64_t moved_code_surplus(const struct process *process, const struct sample_record *sample);

/*
 * Takes from `present`, as read from /proc, each mapping that contradicts one of `known`, unless
 * it overlaps what was mapped `later` than `time_ns`. 0 or -ENOMEM.
 */
int moved_code_correct(struct address_space *known, const struct address_space *present,
		       const struct address_space *later, uint64_t time_ns);
