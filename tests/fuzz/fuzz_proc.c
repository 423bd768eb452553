/* The text files of /proc and /sys, in which a process chooses its own names and paths. */
#include "fuzz.h"
#include "proc/cgroup.h"
#include "proc/maps.h"
#include "proc/process.h"
#include "proc/procfs.h"
#include "runtime/hotspot/probe.h"
#include "symbols/kernel/identity.h"

/* Each part of the input becomes one file. */
static void write_files(const char *const *names, size_t count, const uint8_t *data, size_t size)
{
	struct cursor input = cursor_over(data, size);

	for (size_t i = 0; i < count; i++)
		FUZZ_CHECK(fuzz_file(names[i], fuzz_next_part(&input)));
}

/* Lines of /proc/PID/maps, laid over one another. */
static void read_maps(const uint8_t *data, size_t size)
{
	struct process *process with_cleanup(process_freep) = process_new(1, 1);
	char *rest = fuzz_text(data, size), *line;
	struct map_entry entry;
	uint64_t end = 0;

	while ((line = strsep(&rest, "\n"))) {
		if (!maps_parse_line(line, &entry))
			continue;
		FUZZ_CHECK(map_entry_path_length(&entry) <= strlen(entry.name));
		FUZZ_CHECK(map_entry_kind(&entry) != MAP_KIND_FILE || entry.name[0] == '/');
		FUZZ_CHECK(!address_space_map(&process->mappings,
					      &(struct mapping){ .start = entry.start,
								 .end = entry.end,
								 .file_off = entry.file_off }));
		FUZZ_CHECK(address_space_find(&process->mappings, entry.end - 1)->start ==
			   entry.start);
	}
	address_space_for_each(mapping, &process->mappings, 0) {
		FUZZ_CHECK(end <= mapping->start && mapping->start < mapping->end);
		end = mapping->end;
	}
}

static void read_process(const uint8_t *data, size_t size)
{
	static const char *const files[] = { "1/status", "1/stat", "1/cgroup", "cpu.stat" };
	static uint64_t unknown_cgroup_id = UINT64_MAX;
	static struct cgroup_names *cgroups;
	struct proc_status status;
	struct proc_stat stat;
	uint64_t cpu_ns;

	write_files(files, ARRAY_SIZE(files), data, size);
	cgroups = cgroups ?: cgroup_names_new(fuzz_dir_fd(), 1);
	FUZZ_CHECK(!procfs_read_status(fuzz_dir_fd(), 1, &status));
	procfs_read_stat(fuzz_dir_fd(), 1, &stat);
	FUZZ_CHECK(strlen(cgroup_names_get(cgroups, unknown_cgroup_id--, 1) ?: "") <= size);
	cgroup_names_locate(cgroups, 1, NULL, &(struct cgroup_membership){ 0 });
	cgroup_read_cpu_ns(fuzz_dir_fd(), &cpu_ns);
}

/* The directory stands for both /proc/PID and the JVM's /tmp. */
static void probe_jvm(const uint8_t *data, size_t size)
{
	static const char *const files[] = { "maps",	"task/1/comm", "task/2/comm",	"status",
					     "cmdline", "environ",     "hsperfdata_a/1" };
	uid_t uid;
	gid_t gid;

	write_files(files, ARRAY_SIZE(files), data, size);
	jvm_probe(fuzz_dir_fd(), fuzz_dir_fd());
	jvm_read_owner(fuzz_dir_fd(), &uid, &gid);
}

static void read_modules(const uint8_t *data, size_t size)
{
	static const char *const files[] = { "proc/modules", "sys/kernel/notes" };
	kernel_module_vec modules auto_vec = { 0 };
	struct kernel_identity identity;

	write_files(files, ARRAY_SIZE(files), data, size);
	kernel_identity_read(fuzz_dir_fd(), &identity);
	kernel_modules_read(fuzz_dir_fd(), &modules);
	vec_for_each(module, &modules)
		FUZZ_CHECK(strnlen(module->name, sizeof(module->name)) < sizeof(module->name));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	fuzz_parser_fn *const parsers[] = { read_maps, read_process, probe_jvm, read_modules };

	fuzz_one_of(parsers, ARRAY_SIZE(parsers), data, size);
	return 0;
}
