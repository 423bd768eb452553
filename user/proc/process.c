#include "proc/process.h"

struct process *process_new(uint32_t pid, uint64_t serial)
{
	struct process *process = malloc(sizeof(*process));

	if (process)
		*process = (struct process){
			.serial = serial,
			.pid = pid,
			.inner_pid = pid,
			.live_tid = pid,
			.memory = &memory_reader_live,
			.refs = 1,
		};
	return process;
}

struct process *process_copy(const struct process *process)
{
	struct process *copy = process_new(process->pid, process->serial);

	if (!copy)
		return NULL;
	copy->inner_pid = process->inner_pid;
	copy->live_tid = process->live_tid;
	copy->uid = process->uid;
	copy->exec_count = process->exec_count;
	copy->start_time_ns = process->start_time_ns;
	copy->ended_ns = process->ended_ns;
	copy->memory = process->memory;
	copy->root = root_ref(process->root);
	copy->main = object_ref(process->main);
	copy->mappings = address_space_copy(&process->mappings);
	return copy;
}

struct process *process_ref(struct process *process)
{
	if (process)
		process->refs++;
	return process;
}

void process_unmap_all(struct process *process)
{
	address_space_clear(&process->mappings);
	object_unref(take_ptr(process->main));
}

void process_free(struct process *process)
{
	if (!process || --process->refs)
		return;
	process_unmap_all(process);
	root_unref(process->root);
	free(process);
}
