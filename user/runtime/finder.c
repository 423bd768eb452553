#include "runtime/finder.h"

#include <fnmatch.h>

#include "base/clock.h"
#include "base/container/hashmap.h"
#include "base/io/file.h"

#define ATTACH_RETRY_NS (5 * NS_PER_MS)

#define for_each_row(row, table) for (uint32_t row = 0; (table)[row]; (row)++)

/* A file that a runtime has recognised. Addresses are ELF addresses. */
struct known_file {
	uint64_t code_vaddr, code_file_off;
	uint64_t start, end; /* of what is loaded from it */
	enum cause unsupported;
	char release[CAUSE_SUBJECT_BYTES];
	uint64_t data[];
};

/* A main program is shown to every runtime, and a library only to those that its name suggests. */
struct file_key {
	uint64_t object_id, rows;
};

struct file_verdicts {
	struct known_file *by_row[RUNTIMES_MAX]; /* NULL if it is not that runtime's */
};

static void release_verdicts(void *value)
{
	struct file_verdicts *verdicts = value;

	for (size_t row = 0; row < RUNTIMES_MAX; row++)
		free(verdicts->by_row[row]);
}

void runtime_finder_init(struct runtime_finder *finder, const struct runtime *const *table,
			 bool reads_frames)
{
	*finder = (struct runtime_finder){
		.table = table,
		.reads_frames = reads_frames,
		.files = { .max_entries = FINDER_FILES_MAX, .release = release_verdicts },
	};
}

void runtime_finder_free(struct runtime_finder *finder)
{
	for_each_row(row, finder->table)
	{
		if (finder->shared[row])
			finder->table[row]->close(finder->shared[row]);
	}
	cache_free(&finder->files);
}

runtime_rows runtime_rows_by_name(const struct runtime *const *table, const char *path)
{
	const char *name = path_base(path);
	runtime_rows rows = 0;

	for_each_row(row, table)
	{
		const char *const *patterns = table[row]->file_names;

		/* Patterns start with a plain letter, which rules most names out at once. */
		for (size_t i = 0; i < RUNTIME_FILE_NAMES_MAX && patterns[i]; i++) {
			if (*name == *patterns[i] && !fnmatch(patterns[i], name, 0))
				rows |= 1U << row;
		}
	}
	return rows;
}

static runtime_rows rows_that_recognise(const struct runtime_finder *finder)
{
	runtime_rows rows = 0;

	for_each_row(row, finder->table)
	{
		if (finder->reads_frames && finder->table[row]->recognise)
			rows |= 1U << row;
	}
	return rows;
}

static struct known_file *recognise(const struct runtime *runtime, const struct elf_file *file,
				    const char *name)
{
	auto_free struct known_file *known = calloc(1, sizeof(*known) + runtime->data_bytes);
	struct runtime_file found = { .data = known ? known->data : NULL };

	if (!known || !runtime->recognise(file, name, &found) ||
	    !elf_file_vaddr_to_off(file, found.code_vaddr, &known->code_file_off))
		return NULL;
	known->code_vaddr = found.code_vaddr;
	known->unsupported = found.unsupported;
	memcpy(known->release, found.release, sizeof(known->release) - 1);
	known->start = UINT64_MAX;
	vec_for_each(segment, &file->segments) {
		if (segment->p_type != PT_LOAD)
			continue;
		known->start = MIN(known->start, segment->p_vaddr);
		known->end = MAX(known->end, segment->p_vaddr + segment->p_filesz);
	}
	return take_ptr(known);
}

/* What each of `rows` says of the file. It holds until the next call. NULL if out of memory. */
static const struct file_verdicts *judge_file(struct runtime_finder *finder, struct object *object,
					      runtime_rows rows)
{
	const struct file_key key = { object->id, rows };
	struct file_verdicts *verdicts = cache_get(&finder->files, &key, sizeof(key));
	struct elf_file *file with_cleanup(elf_file_closep) = NULL;

	if (verdicts)
		return verdicts;
	verdicts = cache_add(&finder->files, &key, sizeof(key), sizeof(*verdicts));
	if (!verdicts || object_open_elf(object, &file))
		return verdicts;
	for_each_row(row, finder->table)
	{
		if (rows >> row & 1)
			verdicts->by_row[row] =
				recognise(finder->table[row], file, path_base(object->path));
	}
	return verdicts;
}

runtime_rows runtime_finder_in_program(struct runtime_finder *finder, struct object *program,
				       runtime_rows asked)
{
	const struct file_verdicts *verdicts =
		judge_file(finder, program, asked & rows_that_recognise(finder));
	runtime_rows rows = 0;

	for_each_row(row, finder->table)
	{
		if (verdicts && verdicts->by_row[row] && !verdicts->by_row[row]->unsupported)
			rows |= 1U << row;
	}
	return rows;
}

/* The same for every copy of a build, so that a replay can stand in one for another. */
static uint64_t hash_build(struct object *object)
{
	const struct build_id *build_id = object_build_id(object);

	return build_id->size ? hash_bytes(build_id, sizeof(*build_id)) : object->id;
}

static struct runtime_instance *instance_new(const struct runtime *runtime, uint32_t row,
					     const struct known_file *known,
					     const struct mapping *mapping)
{
	const uint64_t code_addr = mapping->start + (known->code_file_off - mapping->file_off);
	const uint64_t bias = code_addr - known->code_vaddr;
	const uint64_t identity[] = { row, hash_build(mapping->object), bias };
	struct runtime_instance *instance = malloc(sizeof(*instance) + runtime->data_bytes);

	if (!instance)
		return NULL;
	*instance = (struct runtime_instance){
		.runtime = runtime,
		.number = row,
		.data = memcpy(instance + 1, known->data, runtime->data_bytes),
		.object_id = mapping->object->id,
		.bias = bias,
		.start = known->start + bias,
		.end = known->end + bias,
		.identity = hash_bytes(identity, sizeof(identity)),
		.code_addr = code_addr,
		.code_file_off = known->code_file_off,
		.unsupported = known->unsupported,
	};
	memcpy(instance->release, known->release, sizeof(instance->release));
	return instance;
}

static void remove_instance(struct process_runtimes *found, size_t index)
{
	struct runtime_instance *instance = found->instances.items[index];

	if (instance->is_attached && instance->runtime->detach)
		instance->runtime->detach(instance);
	free(instance);
	vec_remove(&found->instances, index, 1);
}

void process_runtimes_free(struct process_runtimes *found)
{
	while (found->instances.len)
		remove_instance(found, found->instances.len - 1);
	vec_free(&found->instances);
	vec_free(&found->claims);
	*found = (struct process_runtimes){ 0 };
}

/* A process has one instance of a runtime, however many copies of it are mapped. */
static bool outranks(const struct runtime_instance *instance, const struct process *process,
		     const struct mapping *mapping)
{
	/* The loader binds every call to the program's own copy. */
	if (process->main && instance->object_id == process->main->id)
		return true;
	/* Of two libraries the higher one counts, in whatever order they were seen. */
	return mapping->object != process->main && mapping->start <= instance->code_addr;
}

static void add_instance(const struct runtime_finder *finder, const struct process *process,
			 const struct mapping *mapping, uint32_t row,
			 const struct known_file *known, struct process_runtimes *found)
{
	struct runtime_instance *instance;
	size_t index = 0;

	while (index < found->instances.len && found->instances.items[index]->number < row)
		index++;
	if (index < found->instances.len && found->instances.items[index]->number == row) {
		if (outranks(found->instances.items[index], process, mapping))
			return;
		remove_instance(found, index);
	}
	instance = instance_new(finder->table[row], row, known, mapping);
	if (!instance || vec_splice(&found->instances, index, 0, 1)) {
		free(instance);
		return;
	}
	found->instances.items[index] = instance;
	found->rows |= 1U << row;
}

static void look_at_mapping(struct runtime_finder *finder, const struct process *process,
			    const struct mapping *mapping, struct process_runtimes *found)
{
	const runtime_rows named = runtime_rows_by_name(finder->table, mapping->object->path);
	runtime_rows asked = mapping->object == process->main ? UINT32_MAX : named;
	const struct file_verdicts *verdicts;

	found->rows |= named;
	asked = asked ? asked & rows_that_recognise(finder) : 0;
	verdicts = asked ? judge_file(finder, mapping->object, asked) : NULL;
	if (!verdicts)
		return;
	for_each_row(row, finder->table)
	{
		const struct known_file *known = verdicts->by_row[row];

		if (known &&
		    known->code_file_off - mapping->file_off < mapping->end - mapping->start)
			add_instance(finder, process, mapping, row, known, found);
	}
}

static bool is_still_mapped(const struct runtime_instance *instance, const struct process *process)
{
	const struct mapping *mapping = address_space_find(&process->mappings, instance->code_addr);

	return mapping && mapping->object && mapping->object->id == instance->object_id &&
	       mapping_file_off(mapping, instance->code_addr) == instance->code_file_off;
}

static void look_at_mappings(struct runtime_finder *finder, const struct process *process,
			     struct process_runtimes *found)
{
	uint64_t since = found->generation;

	for (size_t i = found->instances.len; i-- > 0;) {
		if (!is_still_mapped(found->instances.items[i], process)) {
			remove_instance(found, i);
			since = 0; /* another copy may now count */
		}
	}
	address_space_for_each(mapping, &process->mappings, since) {
		if (mapping->object)
			look_at_mapping(finder, process, mapping, found);
	}
	found->generation = process->mappings.generation;
}

static const struct generated_code *generated_of(const struct runtime *runtime,
						 const struct process_runtimes *found)
{
	vec_for_each(instance, &found->instances) {
		if ((*instance)->runtime == runtime && !(*instance)->unsupported)
			return runtime->generated_if_read ?: runtime->generated;
	}
	return runtime->generated;
}

static void choose_generated(const struct runtime_finder *finder, struct process_runtimes *found)
{
	found->generated = NULL;
	for (uint32_t row = 0; !found->generated && finder->table[row]; row++) {
		if (found->rows >> row & 1 || !finder->table[row]->file_names[0])
			found->generated = generated_of(finder->table[row], found);
	}
}

static void try_to_attach(struct runtime_finder *finder, const struct process *process,
			  uint64_t time_ns, struct runtime_instance *instance)
{
	const struct runtime *runtime = instance->runtime;
	void **shared = &finder->shared[instance->number];
	enum cause cause;

	if (instance->is_attached || instance->unsupported || time_ns < instance->attach_due_ns)
		return;
	if (runtime->open && !*shared)
		*shared = runtime->open();
	instance->shared = *shared;
	cause = runtime->open && !*shared ? CAUSE_INTERP_NOT_READY
					  : runtime->attach(instance, process);
	instance->is_attached = !cause;
	if (cause == CAUSE_INTERP_NOT_READY)
		instance->attach_due_ns = time_ns + ATTACH_RETRY_NS;
	else
		instance->unsupported = cause;
}

static void gather_claims(const struct runtime_instance *instance, struct process_runtimes *found)
{
	for (size_t i = 0; i < instance->claim_count && found->claims.len < CODE_CLAIMS_MAX; i++) {
		struct code_claim claim = instance->claims[i];

		claim.identity = instance->identity;
		claim.runtime = instance->number;
		if (vec_push(&found->claims, claim))
			return;
	}
	found->prefers_bpf_step |= instance->runtime->prefers_bpf_step;
}

void runtime_finder_update(struct runtime_finder *finder, const struct process *process,
			   uint64_t time_ns, struct process_runtimes *found)
{
	if (!found->generated || found->generation != process->mappings.generation)
		look_at_mappings(finder, process, found);
	else if (!found->is_waiting)
		return;
	found->claims.len = 0;
	found->is_waiting = found->prefers_bpf_step = false;
	vec_for_each(instance, &found->instances) {
		try_to_attach(finder, process, time_ns, *instance);
		if ((*instance)->is_attached && (*instance)->runtime->claim_code)
			(*instance)->runtime->claim_code(*instance, process);
		if ((*instance)->is_attached)
			gather_claims(*instance, found);
		else
			found->is_waiting |= !(*instance)->unsupported;
	}
	choose_generated(finder, found);
}

const struct jit_writer *runtime_find_jit_writer(const struct process *process)
{
	struct process_runtimes found with_cleanup(process_runtimes_free) = { 0 };
	struct runtime_finder finder;

	runtime_finder_init(&finder, runtime_table, false);
	runtime_finder_update(&finder, process, 0, &found);
	runtime_finder_free(&finder);
	return &found.generated->writer;
}
