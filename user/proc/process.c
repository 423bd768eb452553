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
	struct process *copy with_cleanup(process_freep) =
		process_new(process->pid, process->serial);

	if (!copy || vec_append(&copy->mappings, process->mappings.items, process->mappings.len))
		return NULL;
	vec_for_each(mapping, &copy->mappings)
		object_ref(mapping->object);
	copy->inner_pid = process->inner_pid;
	copy->live_tid = process->live_tid;
	copy->uid = process->uid;
	copy->exec_count = process->exec_count;
	copy->start_time_ns = process->start_time_ns;
	copy->ended_ns = process->ended_ns;
	copy->root = root_ref(process->root);
	copy->main = object_ref(process->main);
	copy->generation = process->generation;
	return take_ptr(copy);
}

struct process *process_ref(struct process *process)
{
	if (process)
		process->refs++;
	return process;
}

void process_unmap_all(struct process *process)
{
	vec_for_each(mapping, &process->mappings)
		object_unref(mapping->object);
	process->mappings.len = 0;
	object_unref(take_ptr(process->main));
	process->generation++;
}

void process_free(struct process *process)
{
	if (!process || --process->refs)
		return;
	process_unmap_all(process);
	vec_free(&process->mappings);
	root_unref(process->root);
	free(process);
}

const struct mapping *process_find_mapping(const struct process *process, uint64_t runtime_addr)
{
	const size_t count = vec_upper_bound(&process->mappings, start, runtime_addr);
	const struct mapping *mapping = count ? &process->mappings.items[count - 1] : NULL;

	return mapping && runtime_addr < mapping->end ? mapping : NULL;
}

int process_map(struct process *process, const struct mapping *mapping)
{
	struct mapping pieces[3];
	size_t first, last, count = 0;
	struct mapping *old;

	if (mapping->start >= mapping->end)
		return 0;
	if (vec_reserve(&process->mappings, 2))
		return -ENOMEM;
	old = process->mappings.items;
	first = vec_upper_bound(&process->mappings, end, mapping->start);
	last = vec_upper_bound(&process->mappings, start, mapping->end - 1);
	if (first < last && old[first].start < mapping->start) {
		pieces[count] = old[first];
		pieces[count++].end = mapping->start;
	}
	pieces[count++] = *mapping;
	if (first < last && old[last - 1].end > mapping->end) {
		pieces[count] = old[last - 1];
		pieces[count].file_off = mapping_file_off(&old[last - 1], mapping->end);
		pieces[count++].start = mapping->end;
	}
	for (size_t i = 0; i < count; i++)
		object_ref(pieces[i].object);
	for (size_t i = first; i < last; i++)
		object_unref(old[i].object);
	(void)vec_splice(&process->mappings, first, last - first, count);
	memcpy(process->mappings.items + first, pieces, count * sizeof(pieces[0]));
	process->generation++;
	return 0;
}

int process_read_memory(const struct process *process, uint64_t runtime_addr, void *data,
			size_t size)
{
	const struct iovec here = { data, size };
	const struct iovec there = { (void *)(uintptr_t)runtime_addr, size };
	const pid_t tid = (pid_t)(process->live_tid ?: process->pid);

	return process_vm_readv(tid, &here, 1, &there, 1, 0) == (ssize_t)size ? 0 : -EFAULT;
}
