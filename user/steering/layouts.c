#include "steering/layouts.h"

#include "base/clock.h"
#include "proc/procfs.h"

/* Samples that were taken before a layout arrived are still on their way for about this long. */
#define RESEND_INTERVAL_NS (50 * NS_PER_MS)

struct bpf_part bpf_part_of(const struct runtime *runtime, uint32_t number)
{
	const struct runtime_part_files files =
		runtime->bpf_part ? *runtime->bpf_part : (struct runtime_part_files){ 0 };

	return (struct bpf_part){
		runtime->name, number, cursor_over(files.start, (size_t)(files.end - files.start)),
		cursor_over(files.old_start, (size_t)(files.old_end - files.old_start))
	};
}

static bool has_layout(const struct runtime_instance *instance)
{
	return instance->is_attached && instance->layout;
}

static bool is_due(const struct runtime_instance *instance, const struct sample_record *sample)
{
	if (!has_layout(instance))
		return false;
	if (!instance->layout_sent_ns)
		return true;
	/* BPF reads nothing of a thread that it finds blocked, so such a sample proves nothing. */
	return sample && instance->bpf_lacked_layout && !(sample->flags & SAMPLE_STILL_BLOCKED) &&
	       sample->header.time_ns > instance->layout_sent_ns + RESEND_INTERVAL_NS;
}

/* If the PID has gone to another program by now, the identities keep its samples from being used.
 */
static void put_layouts(const struct bpf_tables *tables, const struct runtime_key *key,
			const struct process_runtimes *runtimes)
{
	struct side_stack_readers readers = { 0 };

	vec_for_each(item, &runtimes->instances) {
		const struct runtime_instance *instance = *item;
		const struct runtime *runtime = instance->runtime;
		const struct bpf_part part = bpf_part_of(runtime, instance->number);

		if (has_layout(instance) &&
		    bpf_tables_put_layout(tables, &part, key, instance->layout,
					  runtime->layout_bytes) &&
		    (runtime->name_side_stack || runtime->has_side_notes) &&
		    readers.count < SIDE_STACKS_MAX)
			readers.runtimes[readers.count++] = (__u8)instance->number;
		readers.is_named_late |= has_layout(instance) && runtime->name_frame;
	}
	if (readers.count || readers.is_named_late)
		bpf_tables_put(tables, TABLE_SIDE_STACK_READERS, key, &readers);
}

void bpf_layouts_send(const struct bpf_tables *tables, const struct system *system,
		      const struct process *process, const struct process_runtimes *runtimes,
		      const struct sample_record *sample)
{
	struct proc_stat stat;
	bool any_is_due = false;

	vec_for_each(instance, &runtimes->instances)
		any_is_due |= is_due(*instance, sample);
	if (!any_is_due)
		return;
	if (!procfs_read_stat(system->proc_fd, process->live_tid, &stat) && !stat.is_zombie) {
		/* The kernel sets it last, so the exec is not over yet. */
		if (!stat.code_start)
			return;
		put_layouts(tables, &(struct runtime_key){ stat.code_start, stat.stack_start },
			    runtimes);
	}
	vec_for_each(instance, &runtimes->instances) {
		if (has_layout(*instance))
			(*instance)->layout_sent_ns = clock_monotonic_ns(system->clock);
	}
}
