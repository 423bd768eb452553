#include "runtime/hotspot/threads.h"

#include "base/clock.h"
#include "base/container/cache.h"
#include "base/text/text.h"
#include "runtime/hotspot/objects.h"

#define THREADS_MAX 32768
#define NAMES_BYTES_MAX MIB
#define NAME_CHARACTERS_MAX 256

/* A thread can be renamed, so its name is read again after this long. */
#define NAME_LIFE_NS NS_PER_SEC
/* The list is read again for a thread that it lacks, but at most so often for each thread in it. */
#define LIST_WAIT_PER_THREAD_NS (100 * NS_PER_US)

struct listed_thread {
	uint64_t addr; /* of its JavaThread */
	uint64_t stack_end, stack_bytes;
};

/* The kernel's name is part of the key: it changes whenever a thread renames itself. */
struct name_key {
	uint32_t tid;
	char short_name[SAMPLE_NAME_BYTES];
};

struct known_name {
	uint64_t due_ns;
	char text[]; /* empty if it is not known */
};

struct jvm_threads {
	struct java_heap heap;
	/* The list is a chain, or from Java 13 on an array. */
	uint64_t list_addr;
	struct hotspot_field next, list_length, list_items;
	struct hotspot_field stack_end, stack_bytes, object; /* of a JavaThread */
	bool is_object_a_handle;
	uint64_t thread_class_addr;
	uint32_t name_offset, owner_offset; /* of a java.lang.Thread; 0 until they are known */

	VEC(struct listed_thread) listed;
	uint64_t list_due_ns;
	struct cache names;
};

static const struct hotspot_field word_field = { 0, 8 };

struct jvm_threads *jvm_threads_new(struct vm_structs *structs, uint32_t release)
{
	auto_free struct jvm_threads *threads = calloc(1, sizeof(*threads));

	if (!threads)
		return NULL;
	java_heap_describe(&threads->heap, structs, release);
	threads->list_addr = vm_structs_value(
		structs, "Threads::_thread_list ThreadsSMRSupport::_java_thread_list");
	if (vm_structs_find(structs, "Threads::_thread_list")) {
		threads->next = vm_structs_field(structs, "JavaThread::_next", UINT16_MAX);
	} else {
		threads->list_length =
			vm_structs_field(structs, "ThreadsList::_length", UINT16_MAX);
		threads->list_items =
			vm_structs_field(structs, "ThreadsList::_threads", UINT16_MAX);
	}
	threads->stack_end = vm_structs_field(structs, "JavaThread::_stack_base", UINT16_MAX);
	threads->stack_bytes = vm_structs_field(structs, "JavaThread::_stack_size", UINT16_MAX);
	threads->object = vm_structs_field(structs, "JavaThread::_threadObj", UINT16_MAX);
	threads->is_object_a_handle = release >= 16;
	threads->thread_class_addr = java_heap_known_class(structs, "Thread");
	threads->names.max_bytes = NAMES_BYTES_MAX;
	return structs->lacks_entry ? NULL : take_ptr(threads);
}

void jvm_threads_free(struct jvm_threads *threads)
{
	if (!threads)
		return;
	vec_free(&threads->listed);
	cache_free(&threads->names);
	free(threads);
}

static struct listed_thread read_thread(const struct jvm_threads *threads,
					const struct process *process, uint64_t addr)
{
	return (struct listed_thread){ addr, vm_read_field(process, addr, threads->stack_end),
				       vm_read_field(process, addr, threads->stack_bytes) };
}

static void read_list(struct jvm_threads *threads, const struct process *process)
{
	const bool is_chain = threads->next.bytes;
	const uint64_t list = vm_read_field(process, threads->list_addr, word_field);
	const uint64_t items = is_chain ? 0 : vm_read_field(process, list, threads->list_items);
	const uint64_t count =
		is_chain ? THREADS_MAX : vm_read_field(process, list, threads->list_length);
	uint64_t addr = list;

	threads->listed.len = 0;
	for (size_t i = 0; i < MIN(count, THREADS_MAX); i++) {
		if (!is_chain)
			addr = vm_read_field(process, items + 8 * i, word_field);
		else if (i)
			addr = vm_read_field(process, addr, threads->next);
		if (!addr || vec_push(&threads->listed, read_thread(threads, process, addr)))
			return;
	}
}

static bool holds_stack(struct listed_thread thread, uint64_t sp)
{
	return thread.stack_end - sp - 1 < thread.stack_bytes;
}

/* The java.lang.Thread of the listed thread that has this stack now, or 0. */
static uint64_t find_object(const struct jvm_threads *threads, const struct process *process,
			    uint64_t sp)
{
	vec_for_each(thread, &threads->listed) {
		uint64_t slot = thread->addr + threads->object.offset, object;

		if (!holds_stack(*thread, sp) ||
		    !holds_stack(read_thread(threads, process, thread->addr), sp))
			continue;
		if (threads->is_object_a_handle)
			slot = vm_read_field(process, slot, word_field);
		object = java_heap_follow(&threads->heap, process, slot, false);
		/* A thread clears that field as it ends. */
		if (vm_read_field(process, object + threads->owner_offset, word_field) ==
		    thread->addr)
			return object;
	}
	return 0;
}

static bool read_name(struct jvm_threads *threads, const struct runtime_sample *sample,
		      struct buf *name)
{
	const struct jvm *jvm = sample->instance->data;
	const uint64_t sp = sample->record->regs.r[ARCH_REG_SP];
	const uint64_t now_ns = sample->record->header.time_ns;
	/* Reads go by way of the thread, so they fail if another has taken over its stack. */
	const struct process thread = { .serial = sample->process->serial,
					.pid = sample->process->pid,
					.live_tid = sample->record->tid,
					.memory = sample->process->memory };
	uint64_t object;

	if (!threads->name_offset || !threads->owner_offset) {
		threads->name_offset = java_heap_find_field(&threads->heap, jvm, sample->process,
							    threads->thread_class_addr, "name");
		threads->owner_offset = java_heap_find_field(&threads->heap, jvm, sample->process,
							     threads->thread_class_addr, "eetop");
	}
	object = find_object(threads, &thread, sp);
	if (!object && now_ns >= threads->list_due_ns) {
		read_list(threads, sample->process);
		threads->list_due_ns = now_ns + threads->listed.len * LIST_WAIT_PER_THREAD_NS;
		object = find_object(threads, &thread, sp);
	}
	return object && threads->name_offset &&
	       java_heap_read_string(&threads->heap, jvm, &thread,
				     java_heap_follow(&threads->heap, &thread,
						      object + threads->name_offset, true),
				     NAME_CHARACTERS_MAX, name);
}

const char *jvm_thread_name(const struct runtime_sample *sample)
{
	const struct jvm *jvm = sample->instance->data;
	const struct sample_record *record = sample->record;
	struct jvm_threads *threads = jvm->threads;
	struct name_key key = { .tid = record->tid };
	struct buf name auto_buf = { 0 };
	struct known_name *known;
	bool is_unnamed;

	memcpy(key.short_name, record->thread_name, SAMPLE_NAME_BYTES - 1);
	is_unnamed = !strncmp(key.short_name, record->process_name, SAMPLE_NAME_BYTES - 1);
	if (!threads || (!is_unnamed && !key.short_name[SAMPLE_NAME_BYTES - 2]))
		return NULL;
	known = cache_get(&threads->names, &key, sizeof(key));
	if (!known || record->header.time_ns >= known->due_ns) {
		const bool is_read = read_name(threads, sample, &name) &&
				     (is_unnamed || starts_with(name.data, key.short_name));

		if (is_read || !known)
			known = cache_add(&threads->names, &key, sizeof(key),
					  sizeof(*known) + name.len + 1);
		if (!known)
			return NULL;
		if (is_read)
			memcpy(known->text, name.data, name.len);
		known->due_ns = record->header.time_ns + NAME_LIFE_NS;
	}
	return *known->text ? known->text : NULL;
}
