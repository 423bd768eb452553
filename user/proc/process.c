#include "proc/process.h"

#include <sys/uio.h>

struct process *process_new(uint32_t pid, uint64_t serial)
{
	struct process *process = malloc(sizeof(*process));

	if (process)
		*process = (struct process){
			.serial = serial, .pid = pid, .inner_pid = pid, .live_tid = pid, .refs = 1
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

int process_read_memory(const struct process *process, uint64_t runtime_addr, void *data,
			size_t size)
{
	const struct iovec here = { data, size };
	const struct iovec there = { (void *)(uintptr_t)runtime_addr, size };
	const pid_t tid = (pid_t)(process->live_tid ?: process->pid);

	return process_vm_readv(tid, &here, 1, &there, 1, 0) == (ssize_t)size ? 0 : -EFAULT;
}
