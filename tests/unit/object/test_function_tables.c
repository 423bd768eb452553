#include "object/fde_table.h"
#include "object/go_table.h"
#include "unit.h"
#include "unwind/image.h"

static struct elf_file *file_with_unsorted_fdes(void)
{
	struct image image = { .machine = EM_X86_64 };

	image_add_fde(&image, 0x1200, 0x10, BYTES(""));
	image_add_fde(&image, 0x1100, 0x20, BYTES(""));
	image_add_fde(&image, 0, 0x2000, BYTES("")); /* of a function that the linker dropped */
	image_add_fde(&image, 0x1120, 0x08, BYTES(""));
	return image_open(&image);
}

TEST(fdes_are_found_with_no_section_headers_and_no_index)
{
	static const uint64_t starts[][2] = { { 0x10ff, 0 },	  { 0x1100, 0x1100 },
					      { 0x111f, 0x1100 }, { 0x1120, 0x1120 },
					      { 0x1128, 0 },	  { 0x120f, 0x1200 },
					      { 0x1210, 0 } };
	struct elf_file *file with_cleanup(elf_file_closep) = file_with_unsorted_fdes();
	struct fde_table *table with_cleanup(fde_table_closep) = NULL;

	REQUIRE_OK(fde_table_open(file, &table));
	for (size_t i = 0; i < ARRAY_SIZE(starts); i++) {
		struct fde fde = { 0 };

		CHECK_ERR(fde_table_find(table, starts[i][0], &fde), starts[i][1] ? 0 : -ENOENT);
		CHECK_EQ(fde.start, starts[i][1]);
	}
}

TEST(fde_index_is_built_again_after_memory_ran_out)
{
	struct elf_file *file with_cleanup(elf_file_closep) = file_with_unsorted_fdes();
	struct fde_table *table with_cleanup(fde_table_closep) = NULL;
	struct fde fde;

	REQUIRE_OK(fde_table_open(file, &table));
	unit_fail_alloc(1);
	CHECK_ERR(fde_table_find(table, 0x1100, &fde), -ENOMEM);
	CHECK_OK(fde_table_find(table, 0x1100, &fde));
}

TEST(go_tables_of_every_release_give_bounds_names_and_lines)
{
	static const struct image_go_function functions[] = {
		{ "main.first", 32, 0, 0, 0 }, { "main.(*T).second", 48, 0, 24, 0 }
	};

	for (enum image_go_release release = IMAGE_GO_1_15; release <= IMAGE_GO_1_26; release++) {
		struct image image = { .machine = EM_X86_64 };
		struct elf_file *file with_cleanup(elf_file_closep) = NULL;
		struct go_function function;
		struct go_table table;
		struct go_call call;

		image_add_go(&image, release, 0x1100, functions, ARRAY_SIZE(functions));
		file = image_open(&image);
		REQUIRE(go_table_open(file, &table));
		CHECK(!go_table_find(&table, 0x10ff, &function));
		CHECK(!go_table_find(&table, 0x1150, &function));
		REQUIRE(go_table_find(&table, 0x114f, &function));
		CHECK_EQ(function.start, 0x1120);
		CHECK_EQ(function.end, 0x1150);
		REQUIRE_EQ(go_table_calls(&table, &function, 0x114f, &call, 1), 1);
		CHECK_STR(call.name, "main.(*T).second");
		CHECK_STR(call.file, "x.go");
		CHECK_EQ(call.line, 11);
		CHECK_EQ(call.start_line, release >= IMAGE_GO_1_20 ? 11 : 0);
	}
}

TEST(a_file_without_go_has_no_go_table)
{
	struct elf_file *file with_cleanup(elf_file_closep) = file_with_unsorted_fdes();
	struct go_table table;

	CHECK(!go_table_open(file, &table));
}
