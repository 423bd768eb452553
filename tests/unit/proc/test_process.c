#include <fcntl.h>
#include <sys/sysmacros.h>

#include "proc/maps.h"
#include "proc/process.h"
#include "unit.h"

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
		CHECK(address_space_find(&process->mappings, (uintptr_t)process_open)->object ==
		      process->main);
		CHECK_EQ(process->uid, geteuid());
	}
}
