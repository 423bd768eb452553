#include <fcntl.h>

#include "base/io/file.h"
#include "capture/bpf/btf_excerpt.h"
#include "capture/host/host.h"
#include "unit.h"

DEFINE_CLEANUP(struct btf *, btf__free);

static const struct btf_type *find_struct(const struct btf *btf, const char *name)
{
	const int id = btf__find_by_name_kind(btf, name, BTF_KIND_STRUCT);

	return id > 0 ? btf__type_by_id(btf, (uint32_t)id) : NULL;
}

TEST(the_excerpt_has_the_layout_that_libbpf_reads_in_the_whole)
{
	struct btf *local with_cleanup(btf__freep) = btf__new_empty();
	struct btf *whole with_cleanup(btf__freep) = btf__parse_raw(HOST_BTF_PATH);
	struct btf *part with_cleanup(btf__freep) = NULL;
	auto_buf struct buf kernel = { 0 }, excerpt = { 0 };
	const struct btf_type *got, *want;

	REQUIRE(whole && btf__add_struct(local, "task_struct", 0) > 0);
	REQUIRE_OK(file_read(AT_FDCWD, HOST_BTF_PATH, GIB, &kernel));
	REQUIRE_OK(btf_excerpt(cursor_over(kernel.data, kernel.len), local, &(btf_query_vec){ 0 },
			       &excerpt));
	part = btf__new(excerpt.data, (uint32_t)excerpt.len);
	REQUIRE(part);
	got = find_struct(part, "task_struct");
	want = find_struct(whole, "task_struct");
	REQUIRE(got && btf_vlen(got) == btf_vlen(want));
	for (uint32_t i = 0; i < btf_vlen(want); i++) {
		CHECK_STR(btf__name_by_offset(part, btf_members(got)[i].name_off),
			  btf__name_by_offset(whole, btf_members(want)[i].name_off));
		CHECK_EQ(btf_members(got)[i].offset, btf_members(want)[i].offset);
		CHECK_EQ(btf__resolve_size(part, btf_members(got)[i].type),
			 btf__resolve_size(whole, btf_members(want)[i].type));
	}
	CHECK(find_struct(part, "sched_entity") && !find_struct(part, "mm_struct"));
	CHECK_ERR(btf_excerpt(cursor_over(kernel.data, kernel.len / 2), local,
			      &(btf_query_vec){ 0 }, &excerpt),
		  -ENOTSUP);
}

TEST(queries_get_the_numbers_that_libbpf_finds)
{
	struct btf *local with_cleanup(btf__freep) = btf__new_empty();
	struct btf *whole with_cleanup(btf__freep) = btf__parse_raw(HOST_BTF_PATH);
	struct btf_query asked[] = { { "bpf_iter_task", BTF_KIND_FUNC, 0 },
				     { "btf_trace_sched_switch", BTF_KIND_TYPEDEF, 0 },
				     { "btf_trace_sched_switch", BTF_KIND_FUNC, 0 } };
	btf_query_vec queries = { .items = asked, .len = ARRAY_SIZE(asked) };
	auto_buf struct buf kernel = { 0 }, excerpt = { 0 };

	REQUIRE(whole && local);
	REQUIRE_OK(file_read(AT_FDCWD, HOST_BTF_PATH, GIB, &kernel));
	REQUIRE_OK(btf_excerpt(cursor_over(kernel.data, kernel.len), local, &queries, &excerpt));
	for (size_t i = 0; i < 2; i++)
		CHECK_EQ(asked[i].id, btf__find_by_name_kind(whole, asked[i].name, asked[i].kind));
	CHECK_EQ(asked[2].id, 0);
}
