#include "resolve/locator.h"

#include "resolve/frames.h"

#define JIT_MAPPING "[jit]"

void locator_init(struct locator *locator, struct profile *profile)
{
	*locator = (struct locator){ .profile = profile,
				     .mappings = HASHMAP_INIT(uint64_t, uint32_t),
				     .objects = HASHMAP_INIT(uint32_t, struct object *) };
}

void locator_free(struct locator *locator)
{
	hashmap_for_each(struct object *, object, &locator->objects)
		object_unref(*object);
	vec_for_each(code, &locator->unnamed)
		namer_unref(code->frame.namer);
	vec_for_each(table, &locator->offsets)
		offset_table_free(table);
	vec_free(&locator->offsets);
	hashmap_free(&locator->mappings);
	hashmap_free(&locator->objects);
	vec_free(&locator->unnamed);
	naming_free(&locator->naming);
}

/* `identity` tells apart mappings that have no build ID. */
static int add_mapping(struct profile *profile, const char *path, const struct build_id *build_id,
		       uint64_t identity, uint32_t *id)
{
	struct profile_mapping mapping = { .object_id = build_id->size ? 0 : identity };
	char text[BUILD_ID_TEXT_BYTES];

	if (profile_add_string(profile, path, &mapping.path) ||
	    profile_add_string(profile, build_id_format(build_id, text), &mapping.build_id))
		return -ENOMEM;
	return profile_add_mapping(profile, &mapping, id);
}

int locator_add_mapping(struct locator *locator, struct object *object, uint32_t *mapping)
{
	uint32_t *known = hashmap_get(&locator->mappings, &object->id);
	struct object **kept;

	if (known) {
		*mapping = *known;
		return 0;
	}
	if (add_mapping(locator->profile, object->path, object_build_id(object), object->id,
			mapping))
		return -ENOMEM;
	/* Copies of one build at one path share a mapping, and the first serves for all. */
	kept = hashmap_put(&locator->objects, mapping, NULL);
	if (!kept)
		return -ENOMEM;
	*kept = *kept ?: object_ref(object);
	known = hashmap_put(&locator->mappings, &object->id, NULL);
	if (known)
		*known = *mapping;
	return 0;
}

struct object *locator_object(const struct locator *locator, uint32_t mapping)
{
	struct object **object = hashmap_get(&locator->objects, &mapping);

	return object ? *object : NULL;
}

static int enter_file(struct locator *locator, struct object *object)
{
	uint32_t mapping;

	if (locator_add_mapping(locator, object, &mapping) ||
	    (mapping >= locator->offsets.len && vec_resize(&locator->offsets, mapping + 1)))
		return -ENOMEM;
	locator->last_object_id = object->id;
	locator->last_mapping = mapping;
	return 0;
}

int locator_add_file(struct locator *locator, struct object *object, uint64_t file_off,
		     uint32_t *location)
{
	struct profile_location made = { .offset = file_off };
	struct offset_table *known;

	if ((!locator->last_mapping || locator->last_object_id != object->id) &&
	    enter_file(locator, object))
		return -ENOMEM;
	known = &locator->offsets.items[locator->last_mapping];
	*location = offset_table_get(known, file_off);
	if (*location)
		return 0;
	made.mapping = locator->last_mapping;
	if (!offset_table_can_hold(file_off))
		return profile_add_location(locator->profile, &made, location);
	return profile_append_location(locator->profile, &made, location)
		       ?: offset_table_put(known, file_off, *location);
}

void locator_expect_file(struct locator *locator, const struct object *object, uint64_t file_off)
{
	if (locator->last_object_id != object->id) {
		const uint32_t *mapping = hashmap_get(&locator->mappings, &object->id);

		if (!mapping || *mapping >= locator->offsets.len)
			return;
		locator->last_object_id = object->id;
		locator->last_mapping = *mapping;
	}
	if (locator->last_mapping)
		offset_table_prefetch(&locator->offsets.items[locator->last_mapping], file_off);
}

int locator_add_named(struct locator *locator, enum frame_kind kind,
		      const struct symbol_frame *frames, size_t count, uint32_t *location)
{
	const struct symbol symbol = { .frames = frames, .frame_count = count };
	struct profile_location made = { .kind = kind };

	return frames_add_lines(locator->profile, &symbol, false, &made.lines)
		       ?: profile_add_location(locator->profile, &made, location);
}

/* Gives the lines if there are any, and the cause if they do not name the function. */
static int ask_namer(struct locator *locator, const struct code_frame *frame,
		     struct profile_location *made)
{
	made->cause =
		namer_lookup(frame->namer, frame->runtime_addr, frame->time_ns, &locator->naming);
	if (made->cause)
		return 0;
	made->cause = frames_cause_of(&locator->naming.symbol, frame->kind);
	return frames_add_lines(locator->profile, &locator->naming.symbol,
				frame->namer->ops->has_linker_names, &made->lines);
}

/* The address becomes the location's identity, so that the location can be given a name later. */
static int add_unnamed(struct locator *locator, const struct code_frame *frame,
		       struct profile_location *made, uint32_t *location)
{
	struct profile *profile = locator->profile;
	struct unnamed_code *code;
	size_t after;

	made->offset = frame->runtime_addr;
	if (add_mapping(profile, JIT_MAPPING, &(struct build_id){ 0 },
			frame->process_serial ^ (uint64_t)locator->naming.period << 40,
			&made->mapping) ||
	    profile_add_location(profile, made, location))
		return -ENOMEM;
	after = vec_upper_bound(&locator->unnamed, location, *location);
	if (after && locator->unnamed.items[after - 1].location == *location) {
		code = &locator->unnamed.items[after - 1];
		code->frame.time_ns = MIN(code->frame.time_ns, frame->time_ns);
		code->last_ns = MAX(code->last_ns, frame->time_ns);
		return 0;
	}
	if (vec_splice(&locator->unnamed, after, 0, 1))
		return -ENOMEM;
	locator->unnamed.items[after] = (struct unnamed_code){ *frame, frame->time_ns, *location };
	namer_ref(frame->namer);
	return 0;
}

int locator_add_code(struct locator *locator, const struct code_frame *frame, uint32_t *location)
{
	const struct naming *naming = &locator->naming;
	struct profile_location made = { .kind = frame->kind };

	if (ask_namer(locator, frame, &made))
		return -ENOMEM;
	if (naming->module[0]) {
		made.offset = naming->module_off;
		if (add_mapping(locator->profile, naming->module, &naming->build_id, 0,
				&made.mapping))
			return -ENOMEM;
	} else if (!made.lines && frame->namer->ops->tend) {
		return add_unnamed(locator, frame, &made, location);
	}
	return profile_add_location(locator->profile, &made, location);
}

static int compare_namers(const void *a, const void *b)
{
	const struct unnamed_code *left = a, *right = b;

	return COMPARE((uintptr_t)left->frame.namer, (uintptr_t)right->frame.namer);
}

static int retry(struct locator *locator, const struct unnamed_code *code)
{
	struct profile_location first = { 0 }, last = { 0 };
	struct code_frame later = code->frame;

	later.time_ns = code->last_ns;
	if (ask_namer(locator, &code->frame, &first) ||
	    (first.lines && later.time_ns != code->frame.time_ns &&
	     ask_namer(locator, &later, &last)))
		return -ENOMEM;
	if ((last.cause || last.lines) && last.lines != first.lines)
		first = (struct profile_location){ .cause = last.lines ? CAUSE_JIT_REUSED
								       : last.cause };
	profile_name_location(locator->profile, code->location, first.lines, first.cause);
	return 0;
}

int locator_retry_unnamed(struct locator *locator)
{
	vec_sort(&locator->unnamed, compare_namers);
	vec_for_each(code, &locator->unnamed) {
		if (code == locator->unnamed.items || compare_namers(code - 1, code))
			namer_tend(code->frame.namer, true);
		if (retry(locator, code))
			return -ENOMEM;
	}
	return 0;
}
