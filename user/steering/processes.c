#include "steering/processes.h"

#include "base/log.h"
#include "unwind/machine.h"
#include "unwind/rules/rule_cache.h"

void bpf_processes_init(struct bpf_processes *processes, const struct bpf_tables *tables,
			bool is_fp_only)
{
	*processes =
		(struct bpf_processes){ .tables = tables,
					.is_fp_only = is_fp_only,
					.processes_max =
						tables->walked_processes_max ?: WALK_PROCESSES_MAX,
					.by_serial = HASHMAP_INIT(uint64_t, struct bpf_process) };
}

void bpf_processes_free(struct bpf_processes *processes)
{
	hashmap_for_each(struct bpf_process, walked, &processes->by_serial)
		vec_free(&walked->ranges);
	hashmap_free(&processes->by_serial);
}

struct bpf_process *bpf_processes_find(struct bpf_processes *processes,
				       const struct process *process)
{
	struct bpf_process *walked = processes->by_serial.len
					     ? hashmap_get(&processes->by_serial, &process->serial)
					     : NULL;

	if (walked)
		walked->used_at = ++processes->clock;
	return walked;
}

void bpf_processes_remove(struct bpf_processes *processes, uint64_t serial)
{
	struct bpf_process *walked = hashmap_get(&processes->by_serial, &serial);

	if (!walked)
		return;
	bpf_tables_remove(processes->tables, TABLE_WALK_PROCESSES, &walked->key);
	vec_free(&walked->ranges);
	hashmap_remove(&processes->by_serial, &serial);
}

/* One that was sampled lately stays: samples that need its table may still be on the way. */
static bool make_room(struct bpf_processes *processes)
{
	struct bpf_process *oldest = NULL;

	if (processes->by_serial.len < processes->processes_max)
		return true;
	hashmap_for_each(struct bpf_process, walked, &processes->by_serial)
		if (!oldest || walked->used_at < oldest->used_at)
			oldest = walked;
	if (!oldest || ++processes->clock - oldest->used_at < 16 * processes->processes_max)
		return false;
	bpf_processes_remove(processes,
			     *(const uint64_t *)hashmap_key(&processes->by_serial, oldest));
	return true;
}

struct bpf_process *bpf_processes_add(struct bpf_processes *processes,
				      const struct process *process,
				      const struct sample_record *sample)
{
	struct bpf_process *walked;

	if (!make_room(processes))
		return NULL;
	walked = hashmap_put(&processes->by_serial, &process->serial, NULL);
	if (!walked)
		return NULL;
	*walked = (struct bpf_process){ .key = { sample->start_time_ns, sample->pid,
						 sample->exec_count },
					.used_at = ++processes->clock,
					.generation = process->mappings.generation };
	log_debug("process %u is walked in BPF from now on", process->pid);
	/* Half the table is left for what samples turn out to need. */
	address_space_for_each(mapping, &process->mappings, 0) {
		if (walked->ranges.len >= WALK_RANGES_MAX / 2)
			break;
		bpf_process_map(processes, walked, process, mapping);
	}
	return walked;
}

static uint64_t object_id_of(const struct bpf_processes *processes, const struct mapping *mapping)
{
	return processes->is_fp_only || mapping_is_jit(mapping) ? 0 : mapping->object->id;
}

static bool describes(const struct bpf_processes *processes, const struct walk_range *range,
		      const struct mapping *mapping)
{
	return range->object_id == object_id_of(processes, mapping) &&
	       (!range->object_id ||
		range->file_off - range->start == mapping->file_off - mapping->start);
}

static const struct told_range *range_at(const struct bpf_process *walked, uint64_t runtime_addr)
{
	size_t after = vec_upper_bound(&walked->ranges, range.start, runtime_addr);

	if (!after || runtime_addr >= walked->ranges.items[after - 1].range.end)
		return NULL;
	return &walked->ranges.items[after - 1];
}

/* A runtime can have thousands of mappings of generated code, so neighbours share a range. */
static struct walk_range range_of(const struct bpf_processes *processes,
				  const struct process *process, const struct mapping *mapping)
{
	const struct address_space *space = &process->mappings;
	struct walk_range range = { mapping->start, mapping->end, mapping->file_off,
				    object_id_of(processes, mapping) };
	const struct mapping *other;

	if (range.object_id)
		return range;
	while ((other = address_space_previous(space, range.start)) &&
	       !object_id_of(processes, other))
		range.start = other->start;
	while ((other = address_space_next(space, range.end, 0)) && !object_id_of(processes, other))
		range.end = other->end;
	return range;
}

void bpf_process_map(const struct bpf_processes *processes, struct bpf_process *walked,
		     const struct process *process, const struct mapping *mapping)
{
	const struct told_range *old = range_at(walked, mapping->start);
	struct told_range told = { .since_version = processes->version + 1 };
	size_t first, end;

	if (old && old->range.end >= mapping->end && describes(processes, &old->range, mapping))
		return;
	told.range = range_of(processes, process, mapping);
	first = vec_upper_bound(&walked->ranges, range.end, told.range.start);
	end = vec_upper_bound(&walked->ranges, range.start, told.range.end - 1);
	/* A range that only grows was true before, too. */
	if (end == first + 1 && describes(processes, &walked->ranges.items[first].range, mapping))
		told.since_version = walked->ranges.items[first].since_version;
	if (end == first && walked->ranges.len == WALK_RANGES_MAX) {
		size_t dropped = processes->clock % WALK_RANGES_MAX;

		vec_remove(&walked->ranges, dropped, 1);
		end = first -= dropped < first;
	}
	if (vec_splice(&walked->ranges, first, end - first, 1))
		return;
	walked->ranges.items[first] = told;
	walked->is_changed = true;
}

void bpf_process_set_claims(const struct bpf_processes *processes, struct bpf_process *walked,
			    const struct code_claim *claims, size_t count)
{
	const size_t bytes = count * sizeof(*claims);

	if (count == walked->claim_count && (!count || !memcmp(walked->claims, claims, bytes)))
		return;
	if (count)
		memcpy(walked->claims, claims, bytes);
	walked->claim_count = count;
	walked->claims_since_version = processes->version + 1;
	walked->is_changed = true;
}

bool bpf_process_knew(const struct bpf_processes *processes, const struct bpf_process *walked,
		      uint32_t version, const struct unwind_frame *frame)
{
	const struct told_range *told = range_at(walked, frame->runtime_addr);

	return told && told->since_version <= version && walked->claims_since_version <= version &&
	       describes(processes, &told->range, frame->mapping);
}

static bool is_stale(const struct bpf_processes *processes, const struct walk_range *range,
		     const struct address_space *space, uint64_t since)
{
	const struct mapping *mapping = address_space_next(space, range->start, since);

	while (mapping && mapping->start < range->end && describes(processes, range, mapping))
		mapping = address_space_next(space, mapping->end, since);
	return mapping && mapping->start < range->end;
}

static void drop_stale_ranges(const struct bpf_processes *processes, struct bpf_process *walked,
			      const struct process *process)
{
	for (size_t i = walked->ranges.len; i-- > 0;) {
		if (is_stale(processes, &walked->ranges.items[i].range, &process->mappings,
			     walked->generation)) {
			vec_remove(&walked->ranges, i, 1);
			walked->is_changed = true;
		}
	}
	walked->generation = process->mappings.generation;
}

void bpf_process_send(struct bpf_processes *processes, struct bpf_process *walked,
		      const struct process *process)
{
	struct walk_process table;

	if (walked->generation != process->mappings.generation)
		drop_stale_ranges(processes, walked, process);
	if (!walked->is_changed)
		return;
	memset(&table, 0xff, sizeof(table));
	table.version = ++processes->version;
	table.generated_id = processes->is_fp_only ? 0 : generated_code_id(process);
	table.code_mask = machine_code_mask();
	table.claim_count = walked->claim_count;
	memcpy(table.claims, walked->claims, walked->claim_count * sizeof(*walked->claims));
	for (size_t i = 0; i < walked->ranges.len; i++)
		table.ranges[i] = walked->ranges.items[i].range;
	walked->is_changed =
		!bpf_tables_put(processes->tables, TABLE_WALK_PROCESSES, &walked->key, &table);
}
