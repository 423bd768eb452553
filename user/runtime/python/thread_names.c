#include "runtime/python/thread_names.h"

#include "base/clock.h"
#include "base/text/text.h"
#include "runtime/python/attributes.h"
#include "runtime/python/versions.h"

#define REREAD_NS (250 * NS_PER_MS) /* a thread can be renamed */
/* How long a name serves samples that do not show the Thread: the TID may be another's by then. */
#define TRUSTED_NS NS_PER_SEC

struct thread_key {
	uint64_t serial, tid;
};

struct named_thread {
	uint64_t object;
	uint64_t read_ns, seen_ns; /* times of samples */
	char *name;		   /* NULL if it could not be read */
};

static void release_thread(void *value)
{
	free(((struct named_thread *)value)->name);
}

void python_thread_names_init(struct python_thread_names *names, struct python_decoder *decoder)
{
	*names = (struct python_thread_names){
		.decoder = decoder,
		.threads = { .max_entries = PYTHON_NAMED_THREADS_MAX, .release = release_thread },
	};
}

void python_thread_names_free(struct python_thread_names *names)
{
	cache_free(&names->threads);
}

static bool was_started_by_threading(const struct frame_list *list)
{
	const struct runtime_frame *root = list->frames.len ? vec_last(&list->frames) : NULL;

	return root && ends_with(list->text.data + root->function, "_bootstrap") &&
	       ends_with(list->text.data + root->file, "threading.py");
}

/* A TID fits in an integer's first digit. */
static bool has_tid(const struct runtime_sample *sample, const struct python_attributes *attributes,
		    uint32_t tid)
{
	const uint64_t id = python_attributes_find(sample, attributes, "_native_id");
	const uint64_t offset = python_image_of(sample)->process.layout.object_bytes;
	uint32_t digit;

	return !process_read_memory(sample->process, id + offset + PYTHON_INT_DIGITS, &digit,
				    sizeof(digit)) &&
	       digit == tid;
}

/* The caller frees it. NULL if it cannot be read. */
static char *read_name(struct python_decoder *decoder, const struct runtime_sample *sample,
		       uint64_t object)
{
	const uint32_t tid = decoder->thread.own_tid;
	struct python_attributes attributes;
	struct buf text auto_buf = { 0 };
	const char *name;
	uint64_t string;

	if (!python_attributes_read(sample, object, &attributes))
		return NULL;
	string = python_attributes_find(sample, &attributes, "_name");
	name = python_decode_string(decoder, sample, string, &text);
	/* A string that the Thread still has was not freed while it was being read. */
	if (!name || !python_attributes_read(sample, object, &attributes) ||
	    python_attributes_find(sample, &attributes, "_name") != string ||
	    (tid && !has_tid(sample, &attributes, tid)))
		return NULL;
	return strdup(name);
}

void python_thread_names_learn(struct python_thread_names *names,
			       const struct runtime_sample *sample, const struct frame_list *list)
{
	const uint64_t object = names->decoder->thread.first_argument & ~PYTHON_REFERENCE_TAGS;
	const struct thread_key key = { sample->process->serial, sample->record->tid };
	const uint64_t now_ns = sample->record->header.time_ns;
	struct named_thread *thread;
	char *name;

	if (!object || !was_started_by_threading(list))
		return;
	thread = cache_get(&names->threads, &key, sizeof(key));
	if (!thread || thread->object != object)
		thread = cache_add(&names->threads, &key, sizeof(key), sizeof(*thread));
	if (!thread)
		return;
	thread->seen_ns = now_ns;
	if (thread->object && now_ns < thread->read_ns + REREAD_NS)
		return;
	thread->object = object;
	thread->read_ns = now_ns;
	name = read_name(names->decoder, sample, object);
	if (name) {
		free(thread->name);
		thread->name = name;
	}
}

const char *python_thread_names_get(struct python_thread_names *names,
				    const struct runtime_sample *sample)
{
	const struct thread_key key = { sample->process->serial, sample->record->tid };
	const struct named_thread *thread = cache_get(&names->threads, &key, sizeof(key));

	return thread && sample->record->header.time_ns < thread->seen_ns + TRUSTED_NS
		       ? thread->name
		       : NULL;
}
