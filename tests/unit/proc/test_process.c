#include <fcntl.h>
#include <sys/sysmacros.h>

#include "proc/maps.h"
#include "proc/process.h"
#include "unit.h"

#define PAGES 64

TEST(address_space_agrees_with_a_table_of_pages)
{
	struct process *process with_cleanup(process_freep) = process_new(1, 1);
	struct object *objects[3] = { NULL };
	struct mapping model[PAGES] = { { 0 } };

	REQUIRE_OK(object_new(-1, "/one", NULL, &objects[1]));
	REQUIRE_OK(object_new(-1, "/two", NULL, &objects[2]));
	for (uint64_t step = 1; step < 2000; step++) {
		const uint64_t start = unit_random_below(PAGES), room = MIN(PAGES - start, 12);
		const struct mapping mapping = { start, start + 1 + unit_random_below(room),
						 unit_random_below(1000), step,
						 objects[unit_random_below(3)] };

		REQUIRE_OK(process_map(process, &mapping));
		for (uint64_t page = mapping.start; page < mapping.end; page++)
			model[page] = mapping;
		for (uint64_t page = 0; page < PAGES; page++) {
			const struct mapping *found = process_find_mapping(process, page);

			REQUIRE((found ? found->since_ns : 0) == model[page].since_ns);
			REQUIRE(!found || (found->object == model[page].object &&
					   mapping_file_off(found, page) ==
						   mapping_file_off(&model[page], page)));
		}
	}
	process_unmap_all(process);
	for (size_t i = 1; i < 3; i++) {
		CHECK_EQ(objects[i]->refs, 1);
		object_unref(objects[i]);
	}
}

TEST(maps_line_keeps_the_spaces_in_its_path)
{
	struct map_entry entry;

	REQUIRE(maps_parse_line("7f00-7f80 r-xp 00026000 103:0a 4242      /my lib/a b.so (deleted)",
				&entry));
	CHECK_EQ(entry.start, 0x7f00);
	CHECK_EQ(entry.end, 0x7f80);
	CHECK_EQ(entry.file_off, 0x26000);
	CHECK_EQ(entry.device, makedev(0x103, 10));
	CHECK_EQ(entry.inode, 4242);
	CHECK_STR(entry.name, "/my lib/a b.so (deleted)");
	CHECK_EQ(map_entry_path_length(&entry), strlen("/my lib/a b.so"));
	CHECK(!maps_parse_line("7f00-7f80 r--p 00026000 103:0a 4242 /data", &entry));
	CHECK(!maps_parse_line("7f00-7f80 r-x", &entry));
}

TEST(the_kernels_own_files_are_anonymous_memory)
{
	static const struct {
		const char *name;
		enum map_kind kind;
	} cases[] = {
		{ "", MAP_KIND_ANONYMOUS },
		{ "//anon", MAP_KIND_ANONYMOUS },
		{ "[anon:v8]", MAP_KIND_ANONYMOUS },
		{ "/dev/zero (deleted)", MAP_KIND_ANONYMOUS },
		{ "/anon_hugepage (deleted)", MAP_KIND_ANONYMOUS },
		{ "/SYSV00000000 (deleted)", MAP_KIND_ANONYMOUS },
		{ "/SYSVtools/bin/x", MAP_KIND_FILE },
		{ "/memfd:doublemapper (deleted)", MAP_KIND_FILE },
		{ "[vdso]", MAP_KIND_VDSO },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		CHECK_MSG(map_entry_kind(&(struct map_entry){ .name = cases[i].name }) ==
				  cases[i].kind,
			  "%s", cases[i].name);
}

TEST(own_process_opens_with_its_program_whichever_allocation_fails)
{
	auto_close int proc_fd = open("/proc", O_RDONLY | O_DIRECTORY);

	FOR_EACH_ALLOC_FAILURE {
		struct process *process with_cleanup(process_freep) = NULL;
		int ret = process_open(proc_fd, (uint32_t)getpid(), &process, NULL);

		if (ret) {
			CHECK(ret == -ENOMEM && unit_alloc_failed());
			continue;
		}
		CHECK(process_find_mapping(process, (uintptr_t)process_open)->object ==
		      process->main);
		CHECK_EQ(process->uid, geteuid());
	}
}
