#include "recorder/identities.h"

#include <stdio.h>

#include "base/clock.h"
#include "base/io/file.h"
#include "proc/inspect.h"
#include "proc/procfs.h"

#define TASKS_MAX 32768
#define STATUS_INTERVAL_NS NS_PER_SEC /* the side band does not tell of a change of user */

struct identity {
	uint64_t start_time_ns;
	uint64_t status_due_ns;
	uint32_t inner_pid, uid, exec_count;
};

void identities_init(struct identities *identities, int proc_fd)
{
	*identities = (struct identities){ .proc_fd = proc_fd,
					   .names.max_entries = TASKS_MAX,
					   .processes.max_entries = TASKS_MAX };
}

void identities_free(struct identities *identities)
{
	cache_free(&identities->names);
	cache_free(&identities->processes);
}

static void set_name(struct identities *identities, uint32_t tid, const char *name)
{
	char *kept = cache_add(&identities->names, &tid, sizeof(tid), SAMPLE_NAME_BYTES);

	if (kept)
		memcpy(kept, name, strnlen(name, SAMPLE_NAME_BYTES - 1));
}

/* `name` is zeroed, and stays so for a task that has ended unseen. */
static void get_name(struct identities *identities, uint32_t tid, char name[SAMPLE_NAME_BYTES])
{
	const char *kept = cache_get(&identities->names, &tid, sizeof(tid));
	char path[PROC_PATH_BYTES], text[64];

	if (kept) {
		memcpy(name, kept, SAMPLE_NAME_BYTES);
	} else if (!tid) {
		snprintf(name, SAMPLE_NAME_BYTES, "swapper");
	} else if (!file_read_text(identities->proc_fd, procfs_path(path, tid, "comm"), text,
				   sizeof(text))) {
		memcpy(name, text, MIN(strcspn(text, "\n"), SAMPLE_NAME_BYTES - 1));
		set_name(identities, tid, name);
	}
}

static struct identity *add_process(struct identities *identities, uint32_t pid,
				    uint64_t start_time_ns, uint32_t uid)
{
	struct identity *added =
		cache_add(&identities->processes, &pid, sizeof(pid), sizeof(*added));

	if (added)
		*added = (struct identity){ .start_time_ns = start_time_ns,
					    .inner_pid = pid,
					    .uid = uid };
	return added;
}

static struct identity *find_process(struct identities *identities, uint32_t pid)
{
	return cache_get(&identities->processes, &pid, sizeof(pid));
}

static void inherit_name(struct identities *identities, const struct side_event *event)
{
	char name[SAMPLE_NAME_BYTES] = { 0 };

	get_name(identities, event->parent_tid, name);
	set_name(identities, event->tid, name);
}

void identities_follow(struct identities *identities, const struct side_event *event)
{
	struct identity *known;

	switch (event->kind) {
	case SIDE_FORK:
		known = find_process(identities, event->parent_pid);
		add_process(identities, event->pid, event->time_ns, known ? known->uid : geteuid());
		inherit_name(identities, event);
		break;
	case SIDE_THREAD:
		inherit_name(identities, event);
		break;
	case SIDE_EXEC:
		known = find_process(identities, event->pid);
		if (known) {
			known->exec_count++;
			known->status_due_ns = 0;
		}
		set_name(identities, event->tid, event->name);
		break;
	case SIDE_NAME:
		set_name(identities, event->tid, event->name);
		break;
	case SIDE_LOST:
		identities_free(identities);
		break;
	default:
		break;
	}
}

/* One that has ended unseen is given its sample's time, so that no older perf map passes for its
 * own. */
static struct identity *read_process(struct identities *identities,
				     const struct sample_record *sample)
{
	struct proc_stat stat;

	return add_process(identities, sample->pid,
			   procfs_read_stat(identities->proc_fd, sample->pid, &stat)
				   ? sample->header.time_ns
				   : process_start_time_ns(&stat),
			   geteuid());
}

void identities_complete(struct identities *identities, struct sample_record *sample)
{
	struct identity *own =
		find_process(identities, sample->pid) ?: read_process(identities, sample);
	struct proc_status status;

	get_name(identities, sample->tid, sample->thread_name);
	get_name(identities, sample->pid, sample->process_name);
	if (!own)
		return;
	if (sample->header.time_ns >= own->status_due_ns) {
		own->status_due_ns = sample->header.time_ns + STATUS_INTERVAL_NS;
		if (!procfs_read_status(identities->proc_fd, sample->pid, &status)) {
			own->inner_pid = status.inner_pid;
			own->uid = status.uid;
		}
	}
	sample->start_time_ns = own->start_time_ns;
	sample->inner_pid = own->inner_pid;
	sample->uid = own->uid;
	sample->exec_count = own->exec_count;
}
