#include "runtime/ruby/thread_names.h"

#include "base/clock.h"

#define REREAD_NS NS_PER_SEC /* a thread can be renamed beyond its first 15 bytes */
#define KERNEL_NAME_BYTES (SAMPLE_NAME_BYTES - 1)

/* The part of an rb_thread_t that has its name, in each version. */
#define SEARCH_OFFSET 256
#define SEARCH_WORDS 32

struct thread_key {
	uint64_t serial, tid;
	char kernel_name[SAMPLE_NAME_BYTES];
};

struct named_thread {
	uint64_t thread_addr, read_ns;
	char *name; /* NULL if it has none that is longer */
};

static void release_thread(void *value)
{
	free(((struct named_thread *)value)->name);
}

void ruby_thread_names_init(struct ruby_thread_names *names)
{
	names->threads =
		(struct cache){ .max_entries = RUBY_NAMED_THREADS_MAX, .release = release_thread };
}

void ruby_thread_names_free(struct ruby_thread_names *names)
{
	cache_free(&names->threads);
}

/* False if the kernel has the whole name. */
static bool find_key(const struct runtime_sample *sample, struct thread_key *key)
{
	*key = (struct thread_key){ .serial = sample->process->serial, .tid = sample->record->tid };
	memcpy(key->kernel_name, sample->record->thread_name, KERNEL_NAME_BYTES);
	return strlen(key->kernel_name) == KERNEL_NAME_BYTES;
}

/* The caller frees it. NULL if there is none. */
static char *read_name(struct ruby_live *live, const struct runtime_sample *sample,
		       uint64_t thread_addr)
{
	struct buf text auto_buf = { 0 };
	uint64_t words[SEARCH_WORDS];

	if (process_read_memory(sample->process, thread_addr + SEARCH_OFFSET, words, sizeof(words)))
		return NULL;
	/* The thread's arguments and result come before its name. */
	for (size_t i = SEARCH_WORDS; i--;) {
		buf_truncate(&text, 0);
		if (ruby_live_string(live, sample, words[i], &text) &&
		    !strncmp(buf_str(&text), sample->record->thread_name, KERNEL_NAME_BYTES))
			return buf_take(&text);
	}
	return NULL;
}

void ruby_thread_names_learn(struct ruby_thread_names *names, const struct runtime_sample *sample,
			     uint64_t thread_addr)
{
	const uint64_t now_ns = sample->record->header.time_ns;
	struct named_thread *thread;
	struct thread_key key;
	char *name;

	if (!thread_addr || !find_key(sample, &key))
		return;
	thread = cache_get(&names->threads, &key, sizeof(key));
	if (!thread || thread->thread_addr != thread_addr)
		thread = cache_add(&names->threads, &key, sizeof(key), sizeof(*thread));
	if (!thread || (thread->thread_addr && now_ns < thread->read_ns + REREAD_NS))
		return;
	thread->thread_addr = thread_addr;
	thread->read_ns = now_ns;
	name = read_name(&names->live, sample, thread_addr);
	if (name) {
		free(thread->name);
		thread->name = name;
	}
}

const char *ruby_thread_names_get(struct ruby_thread_names *names,
				  const struct runtime_sample *sample)
{
	struct thread_key key;
	const struct named_thread *thread =
		find_key(sample, &key) ? cache_get(&names->threads, &key, sizeof(key)) : NULL;

	return thread ? thread->name : NULL;
}
