#include "runtime/hotspot/nmethods.h"

#include "base/clock.h"
#include "base/container/hashmap.h"

/*
 * What one JVM's tables may cost, so that damaged ones cannot hold up other processes' samples. A
 * real table has a few kilobytes.
 */
#define TABLE_BYTES_MAX (4 * MIB)
#define TABLE_BYTES_PER_SECOND_MAX (32 * MIB)

/* So many of its methods are read with it, in case the process ends before a sample needs them. */
#define EARLY_METHODS_MAX 16

#define NO_SCOPE UINT32_MAX

struct nmethod_key {
	uint64_t process_serial, addr, compile_id;
};

struct inlined_method {
	uint64_t addr;
	uint64_t cookie; /* 0 until it has been read */
};

struct scope {
	uint32_t caller; /* an index of a scope, or NO_SCOPE */
	uint16_t method, bytecode_index;
};

struct site {
	uint32_t position, scope;
};

/* In the cache its arrays follow it. The first method is the one that was compiled. */
struct nmethod {
	VEC(struct inlined_method) methods;
	VEC(struct scope) scopes;
	VEC(struct site) sites; /* sorted */
};

/* An nmethod while it is decoded, and copies of the JVM's tables. */
struct decoding {
	const struct jvm_reader *reader;
	struct nmethod made;
	struct buf pcs, scopes;
	uint64_t metadata;
	struct hashmap scope_by_offset, method_by_index;
};

static void decoding_free(struct decoding *decoding)
{
	vec_free(&decoding->made.methods);
	vec_free(&decoding->made.scopes);
	vec_free(&decoding->made.sites);
	buf_free(&decoding->pcs);
	buf_free(&decoding->scopes);
	hashmap_free(&decoding->scope_by_offset);
	hashmap_free(&decoding->method_by_index);
}

/*
 * Its methods live as long as it does, so what was read of them before this said yes is true. It
 * leaves the header in the walker.
 */
static bool is_alive(const struct jvm_reader *reader, const struct nmethod_key *key)
{
	struct jvm *jvm = reader->jvm;
	struct hotspot_walker *walker = &jvm->walker;

	walker->memory.process = reader->process;
	return hotspot_read_blob(walker, &walker->blob, key->addr) && walker->blob.is_nmethod &&
	       walker->blob.compile_id == key->compile_id &&
	       hotspot_header_field(walker, jvm->names.method) &&
	       vm_read_field(reader->process, key->addr - walker->layout.block_bytes,
			     jvm->names.block_is_used);
}

static bool copy_table(const struct jvm_reader *reader, uint64_t start, uint64_t end,
		       struct buf *copy)
{
	struct jvm *jvm = reader->jvm;
	const uint64_t bytes = end - start;
	char *room;

	if (!bytes)
		return true;
	if (reader->time_ns >= jvm->table_bytes_until_ns) {
		jvm->table_bytes_until_ns = reader->time_ns + NS_PER_SEC;
		jvm->table_bytes_left = TABLE_BYTES_PER_SECOND_MAX;
	}
	if (bytes > MIN(TABLE_BYTES_MAX, jvm->table_bytes_left))
		return false;
	jvm->table_bytes_left -= bytes;
	room = buf_reserve(copy, bytes);
	if (!room || process_read_memory(reader->process, start, room, bytes))
		return false;
	buf_commit(copy, bytes);
	return true;
}

static bool copy_tables(struct decoding *decoding)
{
	const struct jvm_name_layout *names = &decoding->reader->jvm->names;
	const struct hotspot_walker *walker = &decoding->reader->jvm->walker;
	const bool is_apart = names->immutable_data.bytes;
	const uint64_t start = walker->blob.start;
	const uint64_t base =
		is_apart ? hotspot_header_field(walker, names->immutable_data) : start;
	const uint64_t pcs = hotspot_header_address(walker, names->pcs, base);
	const uint64_t scopes = hotspot_header_address(walker, names->scopes, base);
	const uint64_t end = hotspot_header_address(
		walker, is_apart ? names->immutable_bytes : names->pcs_end, base);
	const uint64_t metadata = hotspot_header_field(walker, names->metadata);

	if (names->mutable_data.bytes)
		decoding->metadata = hotspot_header_field(walker, names->mutable_data) + metadata;
	else if (is_apart)
		decoding->metadata = hotspot_header_address(walker, names->data_offset, start) +
				     (uint16_t)metadata;
	else
		decoding->metadata = start + metadata;
	/* When the tables left the nmethod, they also changed places. */
	return copy_table(decoding->reader, pcs, is_apart ? scopes : end, &decoding->pcs) &&
	       copy_table(decoding->reader, scopes, is_apart ? end : pcs, &decoding->scopes);
}

/* `index` is in the nmethod's table of metadata, which counts from 1. */
static bool find_method(struct decoding *decoding, uint32_t index, uint16_t *method)
{
	bool is_new;
	uint16_t *known = hashmap_put(&decoding->method_by_index, &index, &is_new);

	if (!known || !index || decoding->made.methods.len > UINT16_MAX)
		return false;
	if (is_new) {
		const uint64_t addr = hotspot_word(&decoding->reader->jvm->walker,
						   decoding->metadata + 8 * (index - 1ULL));

		*known = addr == decoding->made.methods.items[0].addr
				 ? 0
				 : (uint16_t)decoding->made.methods.len;
		if (*known && vec_push(&decoding->made.methods, (struct inlined_method){ addr, 0 }))
			return false;
	}
	*method = *known;
	return true;
}

/* Decodes the scope at an offset, and its callers as far as they are new. NO_SCOPE on failure. */
static uint32_t find_scope(struct decoding *decoding, uint32_t offset)
{
	const struct cursor all = cursor_over(decoding->scopes.data, decoding->scopes.len);
	const uint32_t release = decoding->reader->jvm->release;
	struct nmethod *made = &decoding->made;
	uint32_t first = NO_SCOPE;

	for (bool is_new = true; offset && is_new;) {
		uint32_t *index = hashmap_put(&decoding->scope_by_offset, &offset, &is_new);
		struct cursor bytes = cursor_at(all, offset);
		struct scope scope = { .caller = NO_SCOPE };
		uint32_t caller_offset;

		if (!index)
			return NO_SCOPE;
		if (is_new)
			*index = (uint32_t)made->scopes.len;
		if (first == NO_SCOPE)
			first = *index;
		else
			vec_last(&made->scopes)->caller = *index;
		if (!is_new)
			break;
		/* A caller is written first, so the chain has no cycle. */
		caller_offset = jvm_read_number(release, &bytes);
		if (caller_offset >= offset ||
		    !find_method(decoding, jvm_read_number(release, &bytes), &scope.method))
			return NO_SCOPE;
		/* The index is stored plus one, since a method's entry has -1. */
		scope.bytecode_index = (uint16_t)((jvm_read_number(release, &bytes) ?: 1) - 1);
		if (bytes.failed || vec_push(&made->scopes, scope))
			return NO_SCOPE;
		offset = caller_offset;
	}
	return first;
}

static bool decode_sites(struct decoding *decoding)
{
	const struct jvm_name_layout *names = &decoding->reader->jvm->names;
	struct cursor pcs = cursor_over(decoding->pcs.data, decoding->pcs.len);

	while (cursor_left(&pcs) >= names->pc_bytes) {
		const struct cursor entry = cursor_take(&pcs, names->pc_bytes);
		struct cursor position = cursor_at(entry, names->pc_offset.offset);
		struct cursor scope = cursor_at(entry, names->pc_scope.offset);
		const uint32_t scope_offset = cursor_u32(&scope);
		struct site site = { cursor_u32(&position), NO_SCOPE };

		/* The entries at both ends have none. */
		if (!scope_offset)
			continue;
		site.scope = find_scope(decoding, scope_offset);
		if (site.scope == NO_SCOPE || vec_push(&decoding->made.sites, site))
			return false;
	}
	return true;
}

#define vec_bytes(vec) ((vec)->len * vec_item_size(vec))

/* Copies items to the end of a cache's entry. */
static void *append(char **end, const void *items, size_t bytes)
{
	*end += bytes;
	return bytes ? memcpy(*end - bytes, items, bytes) : NULL;
}

static struct nmethod *keep(struct cache *cache, const struct nmethod_key *key,
			    const struct nmethod *made)
{
	struct nmethod *kept =
		cache_add(cache, key, sizeof(*key),
			  sizeof(*kept) + vec_bytes(&made->methods) + vec_bytes(&made->scopes) +
				  vec_bytes(&made->sites));
	char *end;

	if (!kept)
		return NULL;
	*kept = *made;
	end = (char *)(kept + 1);
	kept->methods.items = append(&end, made->methods.items, vec_bytes(&made->methods));
	kept->scopes.items = append(&end, made->scopes.items, vec_bytes(&made->scopes));
	kept->sites.items = append(&end, made->sites.items, vec_bytes(&made->sites));
	return kept;
}

static struct nmethod *read_nmethod(const struct jvm_reader *reader, const struct nmethod_key *key)
{
	struct decoding decoding with_cleanup(decoding_free) = {
		.reader = reader,
		.scope_by_offset = HASHMAP_INIT(uint32_t, uint32_t),
		.method_by_index = HASHMAP_INIT(uint32_t, uint16_t),
	};
	struct nmethod *made = &decoding.made;
	struct inlined_method compiled = { 0 };

	if (!is_alive(reader, key))
		return NULL;
	compiled.addr = hotspot_header_field(&reader->jvm->walker, reader->jvm->names.method);
	if (vec_push(&made->methods, compiled) || !copy_tables(&decoding) ||
	    !decode_sites(&decoding))
		return NULL;
	for (size_t i = 0; i < MIN(made->methods.len, EARLY_METHODS_MAX); i++) {
		const struct java_method *method =
			java_method_find(reader, made->methods.items[i].addr, 0);

		made->methods.items[i].cookie = method ? method->cookie : 0;
	}
	return is_alive(reader, key) ? keep(reader->nmethods, key, made) : NULL;
}

static bool add_frame(const struct jvm_reader *reader, const struct nmethod_key *key,
		      struct inlined_method *inlined, uint32_t bytecode_index,
		      struct frame_list *list)
{
	const struct java_method *method =
		inlined->cookie ? java_method_find(reader, inlined->addr, inlined->cookie) : NULL;

	/* Redefining a class changes its methods' cookies. */
	if (!method) {
		method = java_method_find(reader, inlined->addr, 0);
		if (!method || !is_alive(reader, key))
			return false;
		inlined->cookie = method->cookie;
	}
	return !java_method_add_frame(reader, method, bytecode_index, list);
}

bool java_nmethod_add_frames(const struct jvm_reader *reader, uint64_t addr, uint64_t compile_id,
			     uint32_t position, struct frame_list *list)
{
	const struct nmethod_key key = { reader->process->serial, addr, compile_id };
	struct nmethod *nmethod =
		cache_get(reader->nmethods, &key, sizeof(key)) ?: read_nmethod(reader, &key);
	uint32_t index;
	size_t site;

	if (!nmethod)
		return false;
	site = position ? vec_upper_bound(&nmethod->sites, position, position - 1) : 0;
	if (position == HOTSPOT_NO_POSITION || site == nmethod->sites.len)
		return add_frame(reader, &key, nmethod->methods.items, UINT32_MAX, list);
	index = nmethod->sites.items[site].scope;
	while (index != NO_SCOPE) {
		const struct scope *scope = &nmethod->scopes.items[index];

		if (list->frames.len > UNWIND_DEPTH_MAX ||
		    !add_frame(reader, &key, &nmethod->methods.items[scope->method],
			       scope->bytecode_index, list))
			return false;
		index = scope->caller;
	}
	return true;
}
