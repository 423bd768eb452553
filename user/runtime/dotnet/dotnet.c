/*
 * .NET's CoreCLR, 8 to 10. Its frames lie on the native stack, and it keeps unwind information for
 * each of them, which walk/dotnet/step.h follows. methods.c names them. The runtime does not record
 * which calls it has inlined. Any other version is named by its perf map.
 */
#include "base/clock.h"
#include "base/stub_file.h"
#include "proc/maps.h"
#include "runtime/dotnet/methods.h"
#include "runtime/placement.h"

typedef const struct process *dotnet_memory;
#define DOTNET_STAGE static inline

#include "walk/dotnet/step.h"

#define DISTRUST_NS (10 * NS_PER_SEC)

RUNTIME_BPF_PART(dotnet);

struct frame_key {
	uint64_t serial, ip, is_interrupted;
};

struct sighting {
	uint64_t since_ns;
	uint32_t cookie;
};

struct dotnet_reader {
	struct cache sightings; /* by a serial and the address of a dynamic method */
	struct cache frames;	/* struct dotnet_frame, by struct frame_key */
	struct dotnet_names names;
	struct dotnet_search search;
};

UNWIND_INLINE bool dotnet_read(struct dotnet_search *search, void *data, __u64 size, __u64 addr)
{
	return !process_read_memory(search->memory, addr, data, size);
}

static void *open_reader(void)
{
	struct dotnet_reader *reader = calloc(1, sizeof(*reader));

	if (!reader)
		return NULL;
	reader->frames.max_entries = reader->sightings.max_entries = DOTNET_FRAMES_MAX;
	dotnet_names_init(&reader->names);
	return reader;
}

static void sweep(void *shared, const struct cache *processes)
{
	struct dotnet_reader *reader = shared;

	cache_sweep(&reader->frames, processes);
	cache_sweep(&reader->sightings, processes);
	cache_sweep(&reader->names.cache, processes);
}

static void close_reader(void *shared)
{
	struct dotnet_reader *reader = shared;

	cache_free(&reader->frames);
	cache_free(&reader->sightings);
	dotnet_names_free(&reader->names);
	free(reader);
}

/*
 * The runtime lists neither a few kinds of stub nor its write barrier, which takes the first page
 * of its memory. The barrier is busy, so it goes into the layout, which BPF is then sent again.
 */
static bool find_unlisted_code(struct dotnet_search *search, struct dotnet_layout *layout)
{
	const struct mapping *mapping = address_space_find(&search->memory->mappings, search->ip);

	if (!mapping || !mapping->object || strcmp(mapping->object->path, DOTNET_MEMORY_PATH) != 0)
		return false;
	search->frame.code = DOTNET_CODE_STUB;
	if (mapping_file_off(mapping, search->ip) < DOTNET_PAGE_BYTES) {
		search->frame.code = DOTNET_CODE_WRITE_BARRIER;
		layout->write_barrier_addr = mapping->start - mapping->file_off;
	}
	return true;
}

static enum unwind_end step(const struct runtime_instance *instance, struct unwind_state *state,
			    struct unwind_memory *memory, struct frame_note *note)
{
	const struct frame_key key = { memory->process->serial, state->regs.r[ARCH_REG_IP],
				       state->is_interrupted };
	struct dotnet_process *runtime = instance->data;
	struct dotnet_reader *reader = instance->shared;
	struct dotnet_frame *known = cache_get(&reader->frames, &key, sizeof(key));
	struct dotnet_search *search = &reader->search;
	int progress;

	search->memory = memory->process;
	search->layout = runtime->layout;
	if (known) {
		search->frame = *known;
		return dotnet_step(search, state, memory, note);
	}
	search->ip = key.ip;
	search->is_interrupted = key.is_interrupted;
	progress = dotnet_find_frame(search);
	if (progress == DOTNET_BROKEN)
		return UNWIND_BAD_RULE;
	if (progress == DOTNET_ABSENT && !find_unlisted_code(search, &runtime->layout))
		return UNWIND_NO_RULE;
	if (progress == DOTNET_FOUND && !(search->frame.flags & DOTNET_FRAME_COLLECTIBLE))
		known = cache_add(&reader->frames, &key, sizeof(key), sizeof(*known));
	if (known)
		*known = search->frame;
	search->frame.flags |= DOTNET_FRAME_READ_LATE;
	return dotnet_step(search, state, memory, note);
}

/* A method calls its own finally blocks. The runtime calls them only for an exception. */
static bool is_called_by_method(const struct runtime_sample *sample,
				const struct unwind_frame *frame)
{
	return frame + 1 < sample->native->frames + sample->native->count &&
	       mapping_is_jit(frame[1].mapping);
}

/*
 * Notes which dynamic method is at an address now, and gives the time since which it has been seen
 * there. Another in its place is a sign of reuse.
 */
static uint64_t note_sighting(const struct runtime_sample *sample, const struct frame_note *note)
{
	const uint64_t key[] = { sample->process->serial, note->words[DOTNET_NOTE_METHOD] };
	struct dotnet_process *runtime = sample->instance->data;
	struct dotnet_reader *reader = sample->instance->shared;
	struct sighting *seen = cache_get(&reader->sightings, key, sizeof(key));

	if (seen && seen->cookie == dotnet_note_cookie(note))
		return seen->since_ns;
	if (seen)
		runtime->distrust_until_ns = sample->record->header.time_ns + DISTRUST_NS;
	seen = cache_add(&reader->sightings, key, sizeof(key), sizeof(*seen));
	if (seen)
		*seen = (struct sighting){ monotonic_ns(), dotnet_note_cookie(note) };
	return UINT64_MAX;
}

/*
 * Whether a method that can be freed is still the one that was sampled, and `name` was read from
 * it. Only BPF's cookie is from that moment. Userspace's is not believed while a process is known
 * to reuse code, nor for a dynamic method that had not been seen before the sample.
 */
static bool is_same_method(const struct runtime_sample *sample, const struct frame_note *note,
			   const struct dotnet_name *name)
{
	const uint64_t time_ns = sample->record->header.time_ns;
	struct dotnet_process *runtime = sample->instance->data;
	struct dotnet_search *search = &((struct dotnet_reader *)sample->instance->shared)->search;
	const char *hashed = (const char *)search->name;
	uint64_t seen_since_ns;

	search->memory = sample->process;
	search->layout = runtime->layout;
	search->name[0] = 0;
	if (!dotnet_note_cookie(note) ||
	    dotnet_method_cookie(search, note->words[DOTNET_NOTE_METHOD]) !=
		    dotnet_note_cookie(note) ||
	    (name && strncmp(name->text, hashed, strnlen(hashed, sizeof(search->name))) != 0)) {
		runtime->distrust_until_ns = time_ns + DISTRUST_NS;
		return false;
	}
	seen_since_ns = *hashed ? note_sighting(sample, note) : 0;
	return time_ns >= MAX(runtime->distrust_until_ns, seen_since_ns) ||
	       !dotnet_note_has(note, DOTNET_FRAME_READ_LATE) ||
	       sample->record->flags & SAMPLE_STILL_BLOCKED;
}

static bool can_be_freed(const struct frame_note *note)
{
	return dotnet_note_code(note) == DOTNET_CODE_COMPILED &&
	       dotnet_note_has(note, DOTNET_FRAME_COLLECTIBLE);
}

static int add_frame(const struct runtime_sample *sample, const struct unwind_frame *frame,
		     const struct frame_note *note, struct frame_list *list)
{
	const struct dotnet_process *runtime = sample->instance->data;
	struct dotnet_reader *reader = sample->instance->shared;
	const struct dotnet_name *name;

	if (dotnet_note_code(note) == DOTNET_CODE_STUB)
		return frame_list_add(list, "call_stub", FRAME_FILE_STUB, 0);
	if (dotnet_note_code(note) == DOTNET_CODE_WRITE_BARRIER)
		return frame_list_add(list, "write_barrier", FRAME_FILE_STUB, 0);
	name = dotnet_names_find(&reader->names, sample->process, &runtime->version, note);
	if ((can_be_freed(note) && !is_same_method(sample, note, name)) || !name)
		return 0;
	if ((name->is_funclet || dotnet_note_has(note, DOTNET_FRAME_FUNCLET)) &&
	    is_called_by_method(sample, frame))
		return frame_list_fold(list);
	return frame_list_add(list, name->text, name->text + name->module_offset, 0);
}

/* A frame that gets no name here is counted as `generated_if_read` says. */
static enum cause name_frame(const struct runtime_sample *sample, const struct unwind_frame *frame,
			     const struct frame_note *note, struct frame_list *list)
{
	return add_frame(sample, frame, note, list) ? CAUSE_INTERP_UNREADABLE : CAUSE_NONE;
}

static void add_marks(const struct runtime_sample *sample, struct frame_list *list)
{
	const struct dotnet_process *runtime = sample->instance->data;

	for (size_t i = 0; i < ARRAY_SIZE(runtime->collectors); i++)
		placement_mark(sample, &runtime->collectors[i], RUNTIME_MARK_GC, list);
	placement_mark(sample, &runtime->compiler, RUNTIME_MARK_JIT, list);
}

static enum native_role role_of(const struct runtime_instance *instance,
				const struct unwind_frame *frame)
{
	return runtime_file_holds(instance, frame) ? ROLE_PLUMBING : ROLE_FOREIGN;
}

static const struct generated_code generated = { .writer.without_map = CAUSE_DOTNET_NO_MAP };
static const struct generated_code generated_if_read = { .writer.without_map =
								 CAUSE_DOTNET_UNREADABLE };

const struct runtime dotnet_runtime = {
	.name = ".NET",
	.file_names = { "libcoreclr.so" },
	.command_names = "dotnet",
	.generated = &generated,
	.generated_if_read = &generated_if_read,
	.recognise = dotnet_recognise,
	.data_bytes = sizeof(struct dotnet_process),
	.open = open_reader,
	.close = close_reader,
	.sweep = sweep,
	.attach = dotnet_attach,
	.bpf_part = &dotnet_bpf_part,
	.layout_bytes = sizeof(struct dotnet_layout),
	.step = step,
	.prefers_bpf_step = true,
	.name_frame = name_frame,
	.add_marks = add_marks,
	.role_of = role_of,
};
