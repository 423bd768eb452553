#include "capture/bpf/btf_excerpt.h"

#include <fcntl.h>
#include <sys/mman.h>

#include "base/container/hashmap.h"
#include "base/container/strtab.h"
#include "base/io/file.h"
#include "capture/host/host.h"

#define BTF_MAX_BYTES (256 * MIB)

struct excerpt {
	struct cursor types, strings;
	VEC(uint32_t) offsets; /* of the kernel's type N + 1 */
	VEC(uint32_t) chosen;  /* the kernel's number for the excerpt's type N + 1 */
	struct hashmap numbers;
	struct buf new_types, new_strings;
	bool failed;
};

/* How many bytes follow a type's header; SIZE_MAX for a kind that is newer than this code. */
static size_t body_bytes(const struct btf_type *type)
{
	static const struct {
		uint8_t fixed, each;
	} sizes[] = {
		[BTF_KIND_INT] = { 4, 0 },
		[BTF_KIND_ARRAY] = { sizeof(struct btf_array), 0 },
		[BTF_KIND_STRUCT] = { 0, sizeof(struct btf_member) },
		[BTF_KIND_UNION] = { 0, sizeof(struct btf_member) },
		[BTF_KIND_ENUM] = { 0, sizeof(struct btf_enum) },
		[BTF_KIND_FUNC_PROTO] = { 0, sizeof(struct btf_param) },
		[BTF_KIND_VAR] = { sizeof(struct btf_var), 0 },
		[BTF_KIND_DATASEC] = { 0, sizeof(struct btf_var_secinfo) },
		/* Older headers lack struct btf_decl_tag and struct btf_enum64. */
		[BTF_KIND_DECL_TAG] = { 4, 0 },
		[BTF_KIND_ENUM64] = { 0, 12 },
	};
	const unsigned int kind = btf_kind(type);

	return kind < ARRAY_SIZE(sizes)
		       ? sizes[kind].fixed + (size_t)sizes[kind].each * btf_vlen(type)
		       : SIZE_MAX;
}

static const char *string_at(struct excerpt *excerpt, uint32_t offset)
{
	struct cursor at = cursor_at(excerpt->strings, offset);

	return cursor_str(&at);
}

/* The excerpt's number for a type, which is copied in its turn. */
static uint32_t choose(struct excerpt *excerpt, uint32_t id)
{
	uint32_t *number = id ? hashmap_put(&excerpt->numbers, &id, NULL) : NULL;

	if (number && !*number && !vec_push(&excerpt->chosen, id))
		*number = (uint32_t)excerpt->chosen.len;
	excerpt->failed |= id && !(number && *number);
	return number ? *number : 0;
}

static uint32_t copy_string(struct excerpt *excerpt, uint32_t offset)
{
	const char *text = string_at(excerpt, offset);
	const size_t at = excerpt->new_strings.len;

	if (!*text)
		return 0;
	buf_add(&excerpt->new_strings, text, strlen(text) + 1);
	return (uint32_t)at;
}

/* Nearly all names differ in their first bytes, and this does not read them to their end. */
static bool has_name(struct excerpt *excerpt, const struct btf_type *type, const char *name)
{
	struct cursor at = cursor_at(excerpt->strings, type->name_off);

	return cursor_u8(&at) == (uint8_t)*name &&
	       !strcmp(string_at(excerpt, type->name_off), name);
}

static void index_types(struct excerpt *excerpt, const struct strtab *names, btf_query_vec *queries)
{
	struct cursor at = excerpt->types;
	struct btf_type type;
	uint32_t unused;

	while (cursor_left(&at) && !excerpt->failed) {
		excerpt->failed = vec_push(&excerpt->offsets, (uint32_t)at.pos);
		cursor_read(&at, &type, sizeof(type));
		cursor_skip(&at, body_bytes(&type));
		vec_for_each(query, queries) {
			if (!query->id && query->kind == btf_kind(&type) &&
			    has_name(excerpt, &type, query->name))
				query->id = (uint32_t)excerpt->offsets.len;
		}
		if (btf_is_struct(&type) && type.name_off) {
			const char *name = string_at(excerpt, type.name_off);

			if (strtab_find(names, name, strlen(name), &unused))
				choose(excerpt, (uint32_t)excerpt->offsets.len);
		}
	}
	excerpt->failed |= at.failed;
}

static void copy_body(struct excerpt *excerpt, const struct btf_type *type, struct cursor *at)
{
	struct btf_member member;
	struct btf_array array;
	uint32_t encoding;

	if (btf_is_int(type)) {
		encoding = cursor_u32(at);
		buf_add(&excerpt->new_types, &encoding, sizeof(encoding));
	} else if (btf_is_array(type)) {
		cursor_read(at, &array, sizeof(array));
		array.type = choose(excerpt, array.type);
		array.index_type = choose(excerpt, array.index_type);
		buf_add(&excerpt->new_types, &array, sizeof(array));
	}
	for (unsigned int i = 0; btf_is_composite(type) && i < btf_vlen(type); i++) {
		cursor_read(at, &member, sizeof(member));
		member.name_off = copy_string(excerpt, member.name_off);
		member.type = choose(excerpt, member.type);
		buf_add(&excerpt->new_types, &member, sizeof(member));
	}
}

static void copy_type(struct excerpt *excerpt, uint32_t id)
{
	struct btf_type type;
	struct cursor at;

	excerpt->failed |= id > excerpt->offsets.len;
	if (excerpt->failed)
		return;
	at = cursor_at(excerpt->types, excerpt->offsets.items[id - 1]);
	cursor_read(&at, &type, sizeof(type));
	type.name_off = copy_string(excerpt, type.name_off);
	if (btf_is_ptr(&type))
		type.type = 0;
	else if (btf_is_typedef(&type) || btf_is_mod(&type))
		type.type = choose(excerpt, type.type);
	else if (btf_is_any_enum(&type))
		type.info -= btf_vlen(&type); /* its values are of no use */
	buf_add(&excerpt->new_types, &type, sizeof(type));
	copy_body(excerpt, &type, &at);
}

static int list_structs(const struct btf *local, struct strtab *names)
{
	uint32_t unused;

	for (uint32_t id = 1; id < btf__type_cnt(local); id++) {
		const struct btf_type *type = btf__type_by_id(local, id);

		if (btf_is_struct(type) &&
		    strtab_intern_str(names, btf__name_by_offset(local, type->name_off), &unused))
			return -ENOMEM;
	}
	return 0;
}

static void excerpt_free(struct excerpt *excerpt)
{
	vec_free(&excerpt->offsets);
	vec_free(&excerpt->chosen);
	hashmap_free(&excerpt->numbers);
	buf_free(&excerpt->new_types);
	buf_free(&excerpt->new_strings);
}

int btf_excerpt(struct cursor kernel, const struct btf *local, btf_query_vec *queries,
		struct buf *excerpt)
{
	struct excerpt made with_cleanup(
		excerpt_free) = { .numbers = HASHMAP_INIT(uint32_t, uint32_t) };
	struct strtab names with_cleanup(strtab_free) = { 0 };
	struct btf_header header;
	struct cursor at;

	cursor_read(&kernel, &header, sizeof(header));
	at = cursor_at(kernel, (uint64_t)header.hdr_len + header.type_off);
	made.types = cursor_take(&at, header.type_len);
	at = cursor_at(at, (uint64_t)header.hdr_len + header.str_off);
	made.strings = cursor_take(&at, header.str_len);
	if (at.failed || header.magic != BTF_MAGIC || list_structs(local, &names))
		return -ENOTSUP;
	index_types(&made, &names, queries);
	buf_putc(&made.new_strings, '\0');
	for (size_t i = 0; i < made.chosen.len; i++)
		copy_type(&made, made.chosen.items[i]);
	if (made.failed || made.new_types.failed || made.new_strings.failed)
		return -ENOTSUP;
	header = (struct btf_header){ .magic = BTF_MAGIC,
				      .version = BTF_VERSION,
				      .hdr_len = sizeof(header),
				      .type_len = (uint32_t)made.new_types.len,
				      .str_off = (uint32_t)made.new_types.len,
				      .str_len = (uint32_t)made.new_strings.len };
	buf_add(excerpt, &header, sizeof(header));
	buf_add(excerpt, made.new_types.data, made.new_types.len);
	buf_add(excerpt, made.new_strings.data, made.new_strings.len);
	return buf_status(excerpt);
}

static int save(struct cursor kernel, const struct btf *local, btf_query_vec *queries, int fd)
{
	auto_buf struct buf excerpt = { 0 };

	if (btf_excerpt(kernel, local, queries, &excerpt))
		return file_write_all(fd, kernel.data, kernel.size);
	return file_write_all(fd, excerpt.data, excerpt.len);
}

int btf_excerpt_save(const struct btf *local, btf_query_vec *queries, int fd)
{
	struct stat st;
	auto_close int kernel_fd = open(HOST_BTF_PATH, O_RDONLY | O_CLOEXEC);
	auto_buf struct buf copy = { 0 };
	void *mapped;
	int ret;

	if (kernel_fd < 0 || fstat(kernel_fd, &st))
		return neg_errno();
	/* Since Linux 6.16 it can be mapped. */
	mapped = mmap(NULL, (size_t)st.st_size, PROT_READ, MAP_PRIVATE, kernel_fd, 0);
	if (mapped == MAP_FAILED)
		return file_read_fd(kernel_fd, BTF_MAX_BYTES, &copy)
			       ?: save(cursor_over(copy.data, copy.len), local, queries, fd);
	ret = save(cursor_over(mapped, (size_t)st.st_size), local, queries, fd);
	munmap(mapped, (size_t)st.st_size);
	return ret;
}
