#include "proc/process_table.h"

#include "base/clock.h"
#include "base/container/hashmap.h"
#include "proc/inspect.h"
#include "proc/moved_code.h"
#include "proc/procfs.h"
#include "proc/rewind.h"

#define LINGER_NS (20 * NS_PER_MS) /* for other threads to follow the first out */
#define REREAD_INTERVAL_NS NS_PER_SEC
#define SURPLUS_INTERVAL_NS (10 * NS_PER_MS)
#define TRIM_INTERVAL_NS (2 * NS_PER_SEC)
#define SWEEP_INTERVAL_NS (60 * NS_PER_SEC)
/* perf does not report munmap(), so a table that has grown this far past double is read afresh. */
#define MAPPINGS_SLACK 512

struct tracked {
	struct process *process;
	uint64_t read_ns;  /* when /proc was last read for it */
	size_t read_count; /* of mappings then */
	/* The last check of moved_code_surplus(): what it saw, and when the next may come. */
	struct {
		int64_t bytes;
		uint64_t exec_pages, generation, due_ns;
	} surplus;
	bool is_stale;
	bool is_sampled; /* so its start time and exec count are known */
	bool leader_ended;
};

/* A process that may have ended. It is checked once its last samples have been handled. */
struct departure {
	uint64_t serial, time_ns;
	uint32_t pid;
};

struct process_table {
	const struct system *system;
	struct process_table_hooks hooks;
	struct object_store *store;
	struct hashmap by_pid;
	VEC(struct departure) departures; /* oldest first */
	uint64_t last_serial, trimmed_ns, sweep_due_ns;
};

static bool is_superseded(void *ctx, uint32_t pid, const struct map_entry *entry)
{
	const struct process_table *table = ctx;
	struct process_future future = { 0 };
	const struct mapping *next;
	bool result;

	table->hooks.look_ahead(table->hooks.ctx, pid, &future);
	next = address_space_next(&future.mapped, entry->start, 0);
	result = future.is_replaced || (next && next->start < entry->end);
	address_space_clear(&future.mapped);
	return result;
}

struct process_table *process_table_new(const struct system *system,
					const struct process_table_hooks *hooks)
{
	struct object_store *store with_cleanup(object_store_freep) = object_store_new(system);
	struct process_table *table = store ? calloc(1, sizeof(*table)) : NULL;

	if (table) {
		table->system = system;
		table->hooks = *hooks;
		table->store = take_ptr(store);
		table->by_pid = HASHMAP_INIT(uint32_t, struct tracked);
		object_store_set_witness(table->store,
					 (struct mapping_witness){ is_superseded, table });
	}
	return table;
}

void process_table_free(struct process_table *table)
{
	if (!table)
		return;
	hashmap_for_each(struct tracked, tracked, &table->by_pid)
		process_free(tracked->process);
	hashmap_free(&table->by_pid);
	vec_free(&table->departures);
	object_store_free(table->store);
	free(table);
}

static struct tracked *find(const struct process_table *table, uint32_t pid)
{
	return hashmap_get(&table->by_pid, &pid);
}

bool process_table_has(const struct process_table *table, uint32_t pid)
{
	return find(table, pid);
}

struct process *process_table_get(const struct process_table *table, uint32_t pid)
{
	const struct tracked *tracked = find(table, pid);

	return tracked ? tracked->process : NULL;
}

/* The process, safe to change: a copy if samples still refer to it. NULL if out of memory. */
static struct process *writable(struct tracked *tracked)
{
	struct process *copy;

	if (tracked->process->refs == 1)
		return tracked->process;
	copy = process_copy(tracked->process);
	if (!copy) {
		tracked->is_stale = true;
		return NULL;
	}
	process_free(tracked->process);
	tracked->process = copy;
	return copy;
}

static void retire(struct process_table *table, struct tracked *tracked, uint64_t time_ns)
{
	if (writable(tracked))
		tracked->process->ended_ns = time_ns;
	table->hooks.ended(table->hooks.ctx, tracked->process);
	process_free(tracked->process);
}

static void forget(struct process_table *table, uint32_t pid, uint64_t time_ns)
{
	struct tracked *tracked = find(table, pid);

	if (!tracked)
		return;
	retire(table, tracked, time_ns);
	hashmap_remove(&table->by_pid, &pid);
}

/* Puts `process`, which may be NULL, in the place of whatever had the PID. */
static struct tracked *install(struct process_table *table, uint32_t pid, struct process *process,
			       uint64_t time_ns)
{
	struct tracked *tracked = process ? hashmap_put(&table->by_pid, &pid, NULL) : NULL;

	if (!tracked) {
		process_free(process);
		forget(table, pid, time_ns);
		return NULL;
	}
	if (tracked->process)
		retire(table, tracked, time_ns);
	process->pid = process->inner_pid = process->live_tid = pid;
	process->serial = ++table->last_serial;
	*tracked = (struct tracked){ .process = process };
	return tracked;
}

static void read_again(struct process_table *table, struct tracked *tracked, uint64_t time_ns)
{
	struct process *present with_cleanup(process_freep) = process_copy(tracked->process);
	struct process_future future = { 0 };
	int ret = -ENOMEM;

	if (present) {
		process_unmap_all(present);
		ret = process_inspect(table->store, present);
	}
	if (!ret)
		table->hooks.look_ahead(table->hooks.ctx, present->pid, &future);
	if (!ret && !future.is_replaced &&
	    !address_space_rewind(&present->mappings, &tracked->process->mappings, &future.mapped,
				  time_ns)) {
		process_free(tracked->process);
		tracked->process = take_ptr(present);
	} else if (tracked->is_stale && !tracked->is_sampled && writable(tracked)) {
		/* With no exec count to compare, these could be another program's mappings. */
		process_unmap_all(tracked->process);
	}
	address_space_clear(&future.mapped);
	tracked->is_stale = false;
	tracked->leader_ended |= tracked->process->live_tid != tracked->process->pid;
	tracked->read_ns = time_ns;
	tracked->read_count = tracked->process->mappings.count;
}

static struct process *new_process(const struct process_table *table, uint32_t pid)
{
	struct process *process = process_new(pid, 0);

	if (process)
		process->memory = table->system->memory;
	return process;
}

static struct tracked *find_or_read(struct process_table *table, uint32_t pid, uint64_t time_ns)
{
	struct tracked *tracked = find(table, pid);

	if (tracked && !tracked->is_stale)
		return tracked;
	tracked = tracked ?: install(table, pid, new_process(table, pid), time_ns);
	if (tracked)
		read_again(table, tracked, time_ns);
	return tracked;
}

void process_table_add(struct process_table *table, uint32_t pid, uint64_t time_ns)
{
	find_or_read(table, pid, time_ns);
}

void process_table_fork(struct process_table *table, uint32_t parent_pid, uint32_t pid,
			bool followed, uint64_t time_ns)
{
	struct tracked *parent =
		followed && parent_pid ? find_or_read(table, parent_pid, time_ns) : NULL;
	const int64_t surplus_bytes = parent ? parent->surplus.bytes : 0;
	struct tracked *child =
		install(table, pid, parent ? process_copy(parent->process) : NULL, time_ns);

	if (child)
		child->surplus.bytes = surplus_bytes;
}

void process_table_exec(struct process_table *table, uint32_t pid, uint64_t time_ns)
{
	const struct tracked *before = find(table, pid);
	struct process *process = new_process(table, pid);

	if (process) {
		process->root = object_store_get_root(table->store, pid);
		if (!process->root && before)
			process->root = root_ref(before->process->root);
	}
	install(table, pid, process, time_ns);
}

/* A program's own code is never unmapped, so anonymous memory over it is that code, moved. */
static bool is_moved_code(const struct process *process, const struct mapping *mapping)
{
	const struct mapping *old = address_space_find(&process->mappings, mapping->start);

	return !mapping->object && old && old->object && old->object == process->main;
}

void process_table_map(struct process_table *table, uint32_t pid, uint32_t tid,
		       const struct map_entry *entry)
{
	struct object *object with_cleanup(object_unrefp) = NULL;
	struct tracked *tracked = find(table, pid);
	struct mapping mapping;
	struct process *process;

	if (!tracked)
		return;
	if (tracked->leader_ended && tracked->process->live_tid != tid && writable(tracked))
		tracked->process->live_tid = tid;
	if (object_store_get(table->store, tracked->process, entry, &object)) {
		tracked->is_stale = true;
		return;
	}
	mapping = mapping_of_entry(entry, object);
	if (address_space_find_covering(&tracked->process->mappings, &mapping) ||
	    is_moved_code(tracked->process, &mapping))
		return;
	process = writable(tracked);
	if (!process || address_space_map(&process->mappings, &mapping)) {
		tracked->is_stale = true;
		return;
	}
	/* exec maps the program before its loader. */
	if (object && !process->main && !tracked->read_ns)
		process->main = object_ref(object);
	if (process->mappings.count > 2 * tracked->read_count + MAPPINGS_SLACK)
		read_again(table, tracked, entry->since_ns);
}

void process_table_exit(struct process_table *table, uint32_t pid, uint32_t tid, uint64_t time_ns)
{
	struct tracked *tracked = find(table, pid);

	if (!tracked || (tid != pid && !tracked->leader_ended))
		return;
	tracked->leader_ended = true;
	/* If this fails, the sweep finds it. */
	(void)vec_push(&table->departures,
		       (struct departure){ tracked->process->serial, time_ns, pid });
}

void process_table_distrust(struct process_table *table)
{
	hashmap_for_each(struct tracked, tracked, &table->by_pid)
		tracked->is_stale = true;
	table->sweep_due_ns =
		MIN(table->sweep_due_ns, clock_monotonic_ns(table->system->clock) + NS_PER_SEC);
}

static bool is_another(const struct tracked *tracked, const struct sample_record *sample)
{
	return tracked->is_sampled && (tracked->process->start_time_ns != sample->start_time_ns ||
				       tracked->process->exec_count != sample->exec_count);
}

/* Unlike read_again(), this keeps what has been unmapped, which waiting samples may still need. */
static void correct_from_proc(struct process_table *table, struct tracked *tracked,
			      uint64_t time_ns)
{
	struct process *present with_cleanup(process_freep) = process_copy(tracked->process);
	struct process_future future = { 0 };

	if (!present)
		return;
	process_unmap_all(present);
	if (process_inspect(table->store, present))
		return;
	table->hooks.look_ahead(table->hooks.ctx, present->pid, &future);
	if (!future.is_replaced && writable(tracked))
		tracked->is_stale |=
			moved_code_correct(&tracked->process->mappings, &present->mappings,
					   &future.mapped, time_ns) != 0;
	address_space_clear(&future.mapped);
}

static void check_surplus(struct process_table *table, struct tracked *tracked,
			  const struct sample_record *sample)
{
	const uint64_t time_ns = sample->header.time_ns;

	if (!sample->exec_pages || time_ns < tracked->surplus.due_ns ||
	    (sample->exec_pages == tracked->surplus.exec_pages &&
	     tracked->process->mappings.generation == tracked->surplus.generation))
		return;
	tracked->surplus.due_ns = time_ns + SURPLUS_INTERVAL_NS;
	if (moved_code_surplus(tracked->process, sample) > tracked->surplus.bytes) {
		correct_from_proc(table, tracked, time_ns);
		tracked->surplus.due_ns = time_ns + REREAD_INTERVAL_NS;
	}
	tracked->surplus.bytes = moved_code_surplus(tracked->process, sample);
	tracked->surplus.exec_pages = sample->exec_pages;
	tracked->surplus.generation = tracked->process->mappings.generation;
}

/* False if the sample shows a file that is not known. With `is_final`, that loses its names. */
static bool follow_leaf(struct tracked *tracked, const struct sample_record *sample, bool is_final)
{
	struct object *unknown with_cleanup(object_unrefp) = NULL;
	struct mapping moved;

	if (!moved_code_is_shown(tracked->process, sample))
		return true;
	if (!moved_code_identify(tracked->process, sample, &moved)) {
		if (!is_final || object_new(-ENOENT, "[moved code]", NULL, &unknown))
			return false;
		moved.object = unknown;
	}
	if (writable(tracked) && address_space_map(&tracked->process->mappings, &moved))
		tracked->is_stale = true;
	return true;
}

/* perf does not report mremap(). The sample's own word comes last, since /proc shows a later time.
 */
static void follow_moved_code(struct process_table *table, struct tracked *tracked,
			      const struct sample_record *sample)
{
	const uint64_t time_ns = sample->header.time_ns;

	if (time_ns >= tracked->read_ns + REREAD_INTERVAL_NS &&
	    (!follow_leaf(tracked, sample, false) ||
	     !address_space_find(&tracked->process->mappings, sample->regs.r[ARCH_REG_IP])))
		read_again(table, tracked, time_ns);
	check_surplus(table, tracked, sample);
	follow_leaf(tracked, sample, true);
}

struct process *process_table_sample(struct process_table *table,
				     const struct sample_record *sample)
{
	struct tracked *tracked = find(table, sample->pid);
	struct process *process;

	if (tracked && is_another(tracked, sample))
		forget(table, sample->pid, sample->header.time_ns);
	tracked = find_or_read(table, sample->pid, sample->header.time_ns);
	if (!tracked)
		return NULL;
	follow_moved_code(table, tracked, sample);
	process = tracked->process;
	if (tracked->is_sampled && process->uid == sample->uid &&
	    (!tracked->leader_ended || process->live_tid == sample->tid))
		return process;
	process = writable(tracked);
	if (process) {
		process->inner_pid = sample->inner_pid;
		process->live_tid = tracked->leader_ended ? sample->tid : sample->pid;
		process->uid = sample->uid;
		process->exec_count = sample->exec_count;
		process->start_time_ns = sample->start_time_ns;
		tracked->is_sampled = true;
	}
	return process;
}

static bool has_ended(const struct process_table *table, const struct tracked *tracked)
{
	return procfs_count_threads(table->system->proc_fd, tracked->process->pid) <=
	       (tracked->leader_ended ? 1 : 0);
}

static void remove_departed(struct process_table *table, uint64_t time_ns)
{
	size_t due = 0;

	vec_for_each(departure, &table->departures) {
		const struct tracked *tracked = find(table, departure->pid);

		if (departure->time_ns + LINGER_NS > time_ns)
			break;
		due++;
		if (tracked && tracked->process->serial == departure->serial &&
		    has_ended(table, tracked))
			forget(table, departure->pid, departure->time_ns);
	}
	if (due)
		vec_remove(&table->departures, 0, due);
}

/* Finds processes whose exit event was lost. They are removed after their last samples. */
static void sweep(struct process_table *table)
{
	const uint64_t now_ns = clock_monotonic_ns(table->system->clock);

	hashmap_for_each(struct tracked, tracked, &table->by_pid) {
		if (has_ended(table, tracked))
			(void)vec_push(&table->departures,
				       (struct departure){ tracked->process->serial, now_ns,
							   tracked->process->pid });
	}
}

void process_table_tend(struct process_table *table, uint64_t time_ns)
{
	object_store_check_mounts(table->store);
	remove_departed(table, time_ns);
	if (time_ns >= table->sweep_due_ns) {
		sweep(table);
		table->sweep_due_ns = time_ns + SWEEP_INTERVAL_NS;
	}
	if (time_ns >= table->trimmed_ns + TRIM_INTERVAL_NS) {
		object_store_trim(table->store, time_ns);
		table->trimmed_ns = time_ns;
	}
}
