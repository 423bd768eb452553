#include "runtime/dotnet/methods.h"

#include "base/stub_file.h"
#include "base/text/text.h"
#include "runtime/dotnet/metadata.h"

#define DYNAMIC_MODULE "dynamic"
#define STUB_PREFIX "IL_STUB_" /* of the methods that the runtime makes, as for P/Invoke */

#define METHOD_ALIGNMENT 8

/* Of a type in .NET 8. */
#define TYPE_CANONICAL_TAG 3ULL
#define TYPE_HAS_MODULE_OVERRIDE 0x10U /* each lower flag stands for an earlier optional slot */
#define TYPE_VIRTUALS_PER_SLOT 8

#define BUFFER_DATA_OFFSET 16 /* of an SBuffer */

/* Of a HashMap (vm/hash.h). */
#define MAP_BUCKETS_OFFSET 16
#define BUCKET_SLOTS 4
#define BUCKET_HAS_COLLISION (1ULL << 63) /* in its first value */

struct clr_bucket {
	uint64_t keys[BUCKET_SLOTS], values[BUCKET_SLOTS];
};

/* By the note's method, with no row; or else, for collectible code, by module ID and row. */
struct name_key {
	uint64_t serial, words[2], row;
};

struct lookup {
	struct dotnet_names *names;
	const struct process *process;
	const struct dotnet_version *version;
	bool is_funclet;
};

#define READ(lookup, object, addr)                                                                 \
	(!process_read_memory((lookup)->process, addr, &(object), sizeof(object)))

/* 0 if it cannot be read. */
static uint64_t pointer_at(const struct lookup *lookup, uint64_t base, uint64_t offset)
{
	uint64_t pointer;

	return base && READ(lookup, pointer, base + offset) ? pointer : 0;
}

/* False if the table cannot be read. `method` is 0 if it lacks the key. */
static bool search_map(const struct lookup *lookup, uint64_t buckets, uint64_t key,
		       uint64_t *method)
{
	/* The first bucket holds only the count of the others. */
	const uint32_t count = (uint32_t)pointer_at(lookup, buckets, 0);
	uint32_t seed = (uint32_t)(key >> 2);
	struct clr_bucket bucket;

	*method = 0;
	for (size_t probe = 0; count > 1 && probe < DOTNET_PROBES_MAX; probe++) {
		if (!READ(lookup, bucket, buckets + (seed % count + 1ULL) * sizeof(bucket)))
			return false;
		for (size_t i = 0; i < BUCKET_SLOTS; i++) {
			if (bucket.keys[i] == key)
				*method = bucket.values[i] << 1;
		}
		if (*method || !(bucket.values[0] & BUCKET_HAS_COLLISION) || probe + 1 == count)
			return true;
		seed += 1 + ((uint32_t)(key >> 5) + 1) % (count - 1);
	}
	return false;
}

/* The table has the methods that have been called. A method's funclets follow it in the image. */
static uint64_t find_precompiled(struct lookup *lookup, const struct frame_note *note)
{
	const struct dotnet_version *version = lookup->version;
	uint64_t entry = note->words[DOTNET_NOTE_METHOD], info, buckets, first, method = 0;
	struct clr_function function;
	struct clr_section section;
	uint32_t cold_count;

	if (!READ(lookup, section, note->words[DOTNET_NOTE_SECTION]))
		return 0;
	info = pointer_at(lookup, section.module, version->module_precompiled);
	info = pointer_at(lookup, info, version->precompiled_composite);
	first = pointer_at(lookup, info, version->precompiled_functions);
	buckets = pointer_at(lookup, info, version->precompiled_methods + MAP_BUCKETS_OFFSET);
	for (size_t i = 0; first && entry >= first && i <= DOTNET_FUNCLETS_MAX; i++) {
		if (!READ(lookup, function, entry) ||
		    !search_map(lookup, buckets, section.start + function.start, &method) || method)
			return method;
		/* Cold parts lie apart from their methods. */
		if (!i && (!READ(lookup, cold_count, info + version->precompiled_cold_count) ||
			   cold_count))
			return 0;
		lookup->is_funclet = true;
		entry -= sizeof(function);
	}
	return 0;
}

/* The module that defines a type, or 0. */
static uint64_t find_module(const struct lookup *lookup, uint64_t addr, struct clr_type type)
{
	size_t slot;

	if (!lookup->version->has_module_override)
		return type.module;
	if (type.class_or_canonical & TYPE_CANONICAL_TAG) {
		addr = type.class_or_canonical & ~TYPE_CANONICAL_TAG;
		if (!READ(lookup, type, addr))
			return 0;
	}
	if (!(type.flags_and_token & TYPE_HAS_MODULE_OVERRIDE))
		return type.module;
	/* The optional slots that do not fit in the type follow its table of virtual methods. */
	slot = (size_t)__builtin_popcount(type.flags_and_token & (TYPE_HAS_MODULE_OVERRIDE - 1));
	if (slot >= ARRAY_SIZE(type.slots))
		slot += (type.virtual_count + TYPE_VIRTUALS_PER_SLOT - 1U) / TYPE_VIRTUALS_PER_SLOT;
	return pointer_at(lookup, addr, offsetof(struct clr_type, slots) + slot * sizeof(addr));
}

static uint64_t find_image(const struct lookup *lookup, uint64_t module)
{
	const uint32_t *path = lookup->version->image_path;

	for (size_t i = 0; i < DOTNET_IMAGE_PATH_MAX && path[i]; i++)
		module = pointer_at(lookup, module, path[i]);
	return module;
}

/* A module of Reflection.Emit has no image. The runtime saves its metadata as each type is made. */
static bool find_emitted_metadata(const struct lookup *lookup, uint64_t module,
				  struct dotnet_span *span)
{
	const uint64_t saved = pointer_at(lookup, module, lookup->version->module_emitted_metadata);
	uint32_t size;

	if (!saved || !READ(lookup, size, saved))
		return false;
	span->addr = lookup->version->has_emitted_buffer
			     ? pointer_at(lookup, saved, BUFFER_DATA_OFFSET)
			     : saved + sizeof(size);
	span->size = size;
	return true;
}

/* `names->text` holds the function, a NUL and the module. */
static const struct dotnet_name *remember(const struct lookup *lookup, const struct name_key *key)
{
	const struct buf *text = &lookup->names->text;
	struct dotnet_name *name;

	if (buf_status(text) || !*buf_str(text))
		return NULL;
	name = cache_add(&lookup->names->cache, key, sizeof(*key), sizeof(*name) + text->len + 1);
	if (!name)
		return NULL;
	name->is_funclet = lookup->is_funclet;
	name->module_offset = (uint32_t)strlen(text->data) + 1;
	memcpy(name->text, text->data, text->len);
	return name;
}

static const struct dotnet_name *name_dynamic(const struct lookup *lookup, uint64_t method,
					      const struct name_key *key)
{
	const uint64_t addr = pointer_at(lookup, method, lookup->version->dynamic_method_name);
	struct buf *text = &lookup->names->text;

	if (!dotnet_read_string(lookup->process, addr, DOTNET_STRING_BYTES_MAX, text))
		return NULL;
	buf_putc(text, '\0');
	buf_puts(text, starts_with(buf_str(text), STUB_PREFIX) ? FRAME_FILE_STUB : DYNAMIC_MODULE);
	return remember(lookup, key);
}

/* Nothing is remembered by the address of a collectible method: its `key` has only the process. */
static const struct dotnet_name *name_method(const struct lookup *lookup, uint64_t addr,
					     struct name_key key)
{
	struct buf *text = &lookup->names->text;
	struct dotnet_metadata metadata;
	struct clr_method_chunk chunk;
	struct dotnet_name *known;
	struct dotnet_span span;
	struct clr_method method;
	struct clr_type type;
	uint64_t module, image;
	uint32_t row;

	if (!READ(lookup, method, addr))
		return NULL;
	if ((method.flags & CLR_METHOD_KIND_MASK) == CLR_METHOD_KIND_DYNAMIC)
		return name_dynamic(lookup, addr, &key);
	if (!READ(lookup, chunk,
		  addr - (uint64_t)method.chunk_distance * METHOD_ALIGNMENT - sizeof(chunk)) ||
	    !READ(lookup, type, chunk.type))
		return NULL;
	row = (chunk.token_high & CLR_TOKEN_PART_MASK) << CLR_TOKEN_PART_BITS |
	      (method.token_low & CLR_TOKEN_PART_MASK);
	module = find_module(lookup, chunk.type, type);
	image = find_image(lookup, module);
	if (!(image ? dotnet_image_find_metadata(lookup->process, image, &span)
		    : find_emitted_metadata(lookup, module, &span)) ||
	    !dotnet_metadata_open(lookup->process, span, &metadata))
		return NULL;
	if (!key.words[0] && row) {
		key = (struct name_key){ key.serial, { metadata.id[0], metadata.id[1] }, row };
		known = cache_get(&lookup->names->cache, &key, sizeof(key));
		if (known) {
			known->is_funclet = lookup->is_funclet;
			return known;
		}
	}
	if (!dotnet_metadata_name_method(&metadata,
					 type.flags_and_token >> lookup->version->type_token_shift,
					 row, text))
		return NULL;
	buf_putc(text, '\0');
	if (!(image ? dotnet_metadata_name_module : dotnet_metadata_name_assembly)(&metadata, text))
		return NULL;
	return remember(lookup, &key);
}

void dotnet_names_init(struct dotnet_names *names)
{
	*names = (struct dotnet_names){ .cache.max_bytes = DOTNET_NAMES_BYTES_MAX };
}

void dotnet_names_free(struct dotnet_names *names)
{
	cache_free(&names->cache);
	buf_free(&names->text);
}

const struct dotnet_name *dotnet_names_find(struct dotnet_names *names,
					    const struct process *process,
					    const struct dotnet_version *version,
					    const struct frame_note *note)
{
	struct lookup lookup = { names, process, version, false };
	uint64_t method = note->words[DOTNET_NOTE_METHOD];
	const struct name_key key = { .serial = process->serial,
				      .words[0] = dotnet_note_has(note, DOTNET_FRAME_COLLECTIBLE)
							  ? 0
							  : method };
	const struct dotnet_name *name =
		key.words[0] ? cache_get(&names->cache, &key, sizeof(key)) : NULL;

	if (name)
		return name;
	if (names->text.failed)
		buf_free(&names->text);
	buf_truncate(&names->text, 0);
	if (dotnet_note_code(note) == DOTNET_CODE_PRECOMPILED)
		method = find_precompiled(&lookup, note);
	return method ? name_method(&lookup, method, key) : NULL;
}
