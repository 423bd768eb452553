#include "recorder/tally.h"

#include "proc/object_store.h"
#include "recorder/tally_parts.h"

#define JIT_MAPPING "[jit]"

struct tally *tally_new(const struct tally_context *context)
{
	struct tally *tally with_cleanup(tally_freep) = calloc(1, sizeof(*tally));

	if (!tally)
		return NULL;
	tally->context = context;
	tally->mappings = HASHMAP_INIT(uint64_t, uint32_t);
	tally->kernel_frames = HASHMAP_INIT(uint64_t, struct kernel_frame);
	tally->label_sets = HASHMAP_INIT(struct label_key, uint32_t);
	tally->profile = profile_new();
	return tally->profile ? take_ptr(tally) : NULL;
}

void tally_free(struct tally *tally)
{
	if (!tally)
		return;
	vec_for_each(object, &tally->objects)
		object_unref(*object);
	vec_for_each(miss, &tally->misses)
		jit_source_unref(miss->source);
	vec_free(&tally->objects);
	vec_free(&tally->misses);
	vec_free(&tally->stack);
	hashmap_free(&tally->mappings);
	hashmap_free(&tally->kernel_frames);
	hashmap_free(&tally->label_sets);
	buf_free(&tally->symbol.name);
	buf_free(&tally->symbol.file);
	if (tally->profile)
		profile_free(tally->profile);
	free(tally);
}

int tally_add_mapping(struct tally *tally, const char *path, const struct build_id *build_id,
		      uint64_t identity, struct object *object, uint32_t *id)
{
	struct profile_mapping mapping = { .object_id = build_id->size ? 0 : identity };
	char text[BUILD_ID_TEXT_BYTES];
	int ret = vec_reserve(&tally->objects, 1);

	ret = ret ?: profile_add_string(tally->profile, path, &mapping.path);
	ret = ret
		      ?: profile_add_string(tally->profile, build_id_format(build_id, text),
					    &mapping.build_id);
	ret = ret ?: profile_add_mapping(tally->profile, &mapping, id);
	if (!ret && *id > tally->objects.len)
		tally->objects.items[tally->objects.len++] = object_ref(object);
	return ret;
}

static int add_object(struct tally *tally, struct object *object, uint32_t *id)
{
	uint32_t *known = hashmap_get(&tally->mappings, &object->id);
	int ret;

	if (known) {
		*id = *known;
		return 0;
	}
	ret = tally_add_mapping(tally, object->path, object_build_id(object), object->id, object,
				id);
	known = ret ? NULL : hashmap_put(&tally->mappings, &object->id, NULL);
	if (known)
		*known = *id;
	return ret;
}

int tally_add_name(struct tally *tally, const char *name, const char *file, uint32_t line,
		   uint32_t *lines)
{
	struct profile_line only = { .line = line };

	return profile_add_function(tally->profile, name, NULL, file, &only.function)
		       ?: profile_add_lines(tally->profile, &only, 1, lines);
}

/* The stack has room for it. */
static int push(struct tally *tally, const struct profile_location *location)
{
	return profile_add_location(tally->profile, location,
				    &tally->stack.items[tally->stack.len++]);
}

static int push_mark(struct tally *tally, const char *name)
{
	struct profile_location location = { .kind = FRAME_MARK };

	return tally_add_name(tally, name, NULL, 0, &location.lines) ?: push(tally, &location);
}

static int name_jit_frame(struct tally *tally, uint32_t *lines)
{
	const struct jit_symbol *symbol = &tally->symbol;

	return tally_add_name(tally, buf_str(&symbol->name), buf_str(&symbol->file), symbol->line,
			      lines);
}

static int push_jit_frame(struct tally *tally, const struct walk *walk, uint64_t runtime_addr)
{
	const size_t locations_before = tally->profile->locations.len;
	struct profile_location location = { .kind = FRAME_JIT };
	const uint64_t time_ns = walk->sample->header.time_ns;
	int ret;

	location.cause = jit_source_lookup(walk->jit, runtime_addr, time_ns, &tally->symbol);
	if (!location.cause)
		return name_jit_frame(tally, &location.lines) ?: push(tally, &location);
	location.offset = runtime_addr;
	ret = vec_reserve(&tally->misses, 1);
	ret = ret
		      ?: tally_add_mapping(tally, JIT_MAPPING, &(struct build_id){ 0 },
					   walk->process->serial, NULL, &location.mapping);
	ret = ret ?: push(tally, &location);
	if (!ret && tally->profile->locations.len > locations_before)
		tally->misses.items[tally->misses.len++] =
			(struct jit_miss){ jit_source_ref(walk->jit), runtime_addr, time_ns,
					   *vec_last(&tally->stack) };
	return ret;
}

/* Pushes the interpreted frames from `*next` on that stand in for one native frame. */
static int push_interp_frames(struct tally *tally, const struct runtime_frames *stack,
			      size_t native_index, size_t *next)
{
	int ret = 0;

	for (; !ret && *next < stack->count && stack->frames[*next].native_index <= native_index;
	     (*next)++) {
		const struct runtime_frame *frame = &stack->frames[*next];
		struct profile_location location = { .kind = FRAME_INTERP };

		ret = tally_add_name(tally, stack->text + frame->function,
				     stack->text + frame->file, frame->line, &location.lines)
			      ?: push(tally, &location);
	}
	return ret;
}

static int push_file_frame(struct tally *tally, uint32_t mapping, uint64_t file_off)
{
	struct recent_frame *recent =
		&tally->recent[(file_off ^ file_off >> 8) % TALLY_RECENT_FRAMES];
	int ret;

	if (recent->mapping == mapping && recent->file_off == file_off) {
		tally->stack.items[tally->stack.len++] = recent->location;
		return 0;
	}
	ret = push(tally, &(struct profile_location){ .offset = file_off, .mapping = mapping });
	if (!ret)
		*recent = (struct recent_frame){ file_off, mapping, *vec_last(&tally->stack) };
	return ret;
}

static int push_user_frames(struct tally *tally, const struct walk *walk)
{
	uint32_t file = 0;
	const struct mapping *last_in_file = NULL;
	size_t next_interp = 0;
	int ret = 0;

	for (size_t i = 0; !ret && i < walk->user.count; i++) {
		const struct unwind_frame *frame = &walk->user.frames[i];
		const struct mapping *mapping = frame->mapping;

		if (next_interp < walk->named.count &&
		    walk->named.frames[next_interp].native_index == i) {
			ret = push_interp_frames(tally, &walk->named, i, &next_interp);
			continue;
		}
		if (!mapping) {
			ret = push(tally, &(struct profile_location){ .cause = CAUSE_NO_MAPPING });
			continue;
		}
		if (mapping != last_in_file && walk->jit && mapping_is_jit(mapping)) {
			ret = push_jit_frame(tally, walk, frame->runtime_addr);
			continue;
		}
		if (mapping != last_in_file)
			ret = add_object(tally, mapping->object, &file);
		last_in_file = mapping;
		ret = ret
			      ?: push_file_frame(tally, file,
						 mapping_file_off(mapping, frame->runtime_addr));
	}
	return ret ?: push_interp_frames(tally, &walk->named, SIZE_MAX, &next_interp);
}

static int note_main_program(struct tally *tally, const struct process *process)
{
	if (tally->profile->meta.main_mapping || !process || !process->main ||
	    process->pid != tally->context->main_pid)
		return 0;
	return add_object(tally, process->main, &tally->profile->meta.main_mapping);
}

int tally_add(struct tally *tally, const struct walk *walk, enum thread_state state, int64_t count,
	      int64_t weight)
{
	struct profile_sample sample = { .count = count, .weight = weight };
	const size_t kernel_frames = sample_part_words(walk->sample, PART_KERNEL_FRAMES);
	int ret;

	tally->stack.len = 0;
	ret = vec_reserve(&tally->stack, kernel_frames + walk->user.count + walk->named.count + 2);
	ret = ret ?: note_main_program(tally, walk->process);
	if (!ret && state == THREAD_RUNNABLE)
		ret = push_mark(tally, FRAME_NAME_RUNNABLE);
	if (!ret && kernel_frames)
		ret = tally_push_kernel_frames(tally, walk->sample);
	ret = ret ?: push_user_frames(tally, walk);
	if (!ret && walk->user.cause)
		ret = push_mark(tally, FRAME_NAME_TRUNCATED);
	ret = ret
		      ?: profile_add_stack(tally->profile, tally->stack.items, tally->stack.len,
					   &sample.stack);
	ret = ret ?: tally_find_labels(tally, walk->sample, state, &sample.labels);
	return ret ?: profile_add_sample(tally->profile, &sample);
}

size_t tally_count_orphans(const struct tally *tally, unsigned int tallies)
{
	size_t count = 0;

	vec_for_each(object, &tally->objects)
		count += *object && object_is_orphaned(*object, tallies);
	return count;
}

static int by_source(const void *a, const void *b)
{
	return COMPARE((uintptr_t)((const struct jit_miss *)a)->source,
		       (uintptr_t)((const struct jit_miss *)b)->source);
}

int tally_finish(struct tally *tally)
{
	vec_sort(&tally->misses, by_source);
	vec_for_each(miss, &tally->misses) {
		uint32_t lines = 0;
		enum cause cause;

		if (miss == tally->misses.items || miss[-1].source != miss->source)
			jit_source_tend(miss->source, true);
		cause = jit_source_lookup(miss->source, miss->runtime_addr, miss->time_ns,
					  &tally->symbol);
		if (!cause && name_jit_frame(tally, &lines))
			return -ENOMEM;
		profile_name_location(tally->profile, miss->location, lines, cause);
	}
	return 0;
}
