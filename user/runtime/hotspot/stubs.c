#include "runtime/hotspot/stubs.h"

#include "base/text/text.h"

#define NAME_BYTES_MAX 96
#define PAGE_BYTES_MIN 4096
#define ROUTINES_MAX 2048 /* a JVM has a few hundred */

/* The words of a StubCodeDesc, which the tables leave out. Java 8 has one more before the bounds.
 */
enum {
	DESC_NEXT,
	DESC_GROUP,
	DESC_NAME,
	DESC_START,
	DESC_END,
	DESC_WORDS
};

static const char *find_name(struct cache *names, const struct process *process, uint64_t addr)
{
	const uint64_t key[] = { process->serial, addr };
	char *known = cache_get(names, key, sizeof(key)), name[NAME_BYTES_MAX] = { 0 };

	if (known)
		return known;
	/* It may lie at the very end of its mapping. */
	if (process_read_memory(process, addr, name, sizeof(name) - 1) &&
	    process_read_memory(process, addr, name,
				MIN(sizeof(name) - 1, PAGE_BYTES_MIN - addr % PAGE_BYTES_MIN)))
		return NULL;
	known = *name ? cache_add(names, key, sizeof(key), strlen(name) + 1) : NULL;
	return known ? memcpy(known, name, strlen(name)) : NULL;
}

/* New routines come first in the list, and none is ever removed. Returns whether it has grown. */
static bool read_routines(const struct runtime_sample *sample)
{
	struct jvm *jvm = sample->instance->data;
	const size_t extra_words = jvm->release == 8;
	const uint64_t newest =
		vm_read_field(sample->process, jvm->routine_list_vaddr + sample->instance->bias,
			      (struct hotspot_field){ 0, 8 });
	uint64_t words[DESC_WORDS + 1], addr = newest;

	if (!newest || newest == jvm->newest_routine)
		return false;
	jvm->newest_routine = newest;
	jvm->routines.len = 0;
	while (addr && jvm->routines.len < ROUTINES_MAX &&
	       !process_read_memory(sample->process, addr, words, sizeof(words)) &&
	       !vec_push(&jvm->routines,
			 (struct jvm_routine){ words[DESC_START + extra_words],
					       words[DESC_END + extra_words], words[DESC_NAME] }))
		addr = words[DESC_NEXT];
	return true;
}

static uint64_t find_routine(const struct jvm *jvm, uint64_t runtime_addr)
{
	vec_for_each(routine, &jvm->routines) {
		if (runtime_addr >= routine->start && runtime_addr < routine->end &&
		    hotspot_in_code_cache(&jvm->walker.layout, routine->start))
			return routine->name;
	}
	return 0;
}

const char *jvm_stub_name(struct cache *names, const struct runtime_sample *sample,
			  uint64_t blob_name, uint64_t runtime_addr)
{
	const struct jvm *jvm = sample->instance->data;
	const char *name = find_name(names, sample->process, blob_name);
	uint64_t routine;

	if (!name || !jvm->routine_list_vaddr || !starts_with(name, "StubRoutines"))
		return name;
	routine = find_routine(jvm, runtime_addr);
	if (!routine && read_routines(sample))
		routine = find_routine(jvm, runtime_addr);
	return (routine ? find_name(names, sample->process, routine) : NULL) ?: name;
}
