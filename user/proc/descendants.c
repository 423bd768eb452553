#include "proc/descendants.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/container/hashmap.h"
#include "base/io/file.h"
#include "base/text/parse.h"
#include "proc/procfs.h"

/* A child shows in /proc just before its fork is followed, so a fork bomb always has new ones. */
#define PASSES_MAX 16

struct relative {
	uint32_t parent_pid;
	bool is_left_out; /* with its descendants */
};

struct search {
	int proc_fd;
	const struct pid_members *members;
	struct hashmap relatives; /* by PID: each process that was no member when first seen */
};

/* Adds the processes that /proc lists for the first time. */
static int list_new(struct search *search)
{
	auto_closedir DIR *dir = file_open_listing(search->proc_fd, ".");
	const struct dirent *entry;

	if (!dir)
		return neg_errno();
	while ((entry = readdir(dir))) {
		struct proc_status status;
		struct relative *relative;
		uint64_t number = 0;
		const uint32_t pid = parse_dec(entry->d_name, &number) ? (uint32_t)number : 0;

		if (!pid || hashmap_get(&search->relatives, &pid) ||
		    search->members->has(search->members->ctx, pid) ||
		    procfs_read_status(search->proc_fd, pid, &status))
			continue;
		relative = hashmap_put(&search->relatives, &pid, NULL);
		if (!relative)
			return -ENOMEM;
		relative->parent_pid = status.parent_pid;
	}
	return 0;
}

static uint32_t pid_of(const struct search *search, const struct relative *relative)
{
	return *(const uint32_t *)hashmap_key(&search->relatives, relative);
}

static bool descends_from_member(const struct search *search, const struct relative *relative)
{
	/* PIDs that were reused during the listing could form a circle. */
	for (size_t steps = 0; relative && !relative->is_left_out && steps <= search->relatives.len;
	     steps++) {
		if (search->members->has(search->members->ctx, relative->parent_pid))
			return true;
		relative = hashmap_get(&search->relatives, &relative->parent_pid);
	}
	return false;
}

/* The inode of the pipe that is `name` of the process, such as "fd/0"; 0 for anything else. */
static uint64_t pipe_of(const struct search *search, uint32_t pid, const char *name)
{
	char path[PROC_PATH_BYTES], link[32] = { 0 };
	const char *number = link + strlen("pipe:[");
	uint64_t inode = 0;

	if (readlinkat(search->proc_fd, procfs_path(path, pid, name), link, sizeof(link) - 1) > 0 &&
	    !strncmp(link, "pipe:[", strlen("pipe:[")))
		scan_dec(&number, &inode);
	return inode;
}

/* Leaves out `pid`, each process that has its output for input, and so on along the pipeline. */
static void leave_out_pipeline(struct search *search, uint32_t pid)
{
	struct relative *writer = hashmap_get(&search->relatives, &pid);

	/* A target that is no ancestor of kprof may well be what kprof's output is piped into. */
	if (!writer || !descends_from_member(search, writer))
		return;
	while (writer) {
		const uint64_t pipe = pipe_of(search, pid_of(search, writer), "fd/1");

		writer->is_left_out = true;
		writer = NULL;
		hashmap_for_each(struct relative, reader, &search->relatives) {
			if (pipe && !reader->is_left_out &&
			    pipe_of(search, pid_of(search, reader), "fd/0") == pipe) {
				reader->is_left_out = true;
				writer = reader;
			}
		}
	}
}

static size_t add_found(const struct search *search)
{
	const struct pid_members *members = search->members;
	size_t added = 0;

	hashmap_for_each(struct relative, relative, &search->relatives) {
		const uint32_t pid = pid_of(search, relative);

		if (!members->has(members->ctx, pid) && descends_from_member(search, relative)) {
			members->add(members->ctx, pid);
			added++;
		}
	}
	return added;
}

int descendants_add(int proc_fd, uint32_t own_pid, const struct pid_members *members)
{
	struct search search = { proc_fd, members, HASHMAP_INIT(uint32_t, struct relative) };
	int ret = list_new(&search);

	if (!ret)
		leave_out_pipeline(&search, own_pid);
	for (int pass = 0; !ret && add_found(&search) && pass < PASSES_MAX; pass++)
		ret = list_new(&search);
	hashmap_free(&search.relatives);
	return ret;
}
