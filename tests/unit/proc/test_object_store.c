#include <fcntl.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "proc/object_store.h"
#include "unit.h"

struct rig {
	int proc_fd;
	struct object_store *store;
	struct process *process;
};

static struct rig rig_new(void)
{
	const int proc_fd = open("/proc", O_RDONLY | O_DIRECTORY);
	static struct system system;

	system = system_live(proc_fd);
	return (struct rig){ proc_fd, object_store_new(&system),
			     process_new((uint32_t)getpid(), 1) };
}

static void rig_free(struct rig *rig)
{
	process_free(rig->process);
	object_store_free(rig->store);
	close(rig->proc_fd);
}

/* As if the file had been mapped just now, by a process that has since unmapped it. */
static struct map_entry entry_for(const char *path)
{
	struct stat st;

	REQUIRE(!stat(path, &st));
	return (struct map_entry){ .start = 0x1000,
				   .end = 0x2000,
				   .device = st.st_dev,
				   .inode = st.st_ino,
				   .since_ns = monotonic_ns(),
				   .name = path };
}

static struct object *get(struct rig *rig, const struct map_entry *entry)
{
	struct object *object;

	REQUIRE_OK(object_store_get(rig->store, rig->process, entry, &object));
	return object;
}

static size_t count_descriptors(void)
{
	auto_closedir DIR *dir = opendir("/proc/self/fd");
	size_t count = 0;

	REQUIRE(dir);
	while (readdir(dir))
		count++;
	return count;
}

TEST(a_file_is_opened_once_until_it_is_rewritten)
{
	struct rig rig with_cleanup(rig_free) = rig_new();
	struct map_entry entry = entry_for(unit_write_text("lib", "one"));
	struct object *first with_cleanup(object_unrefp) = get(&rig, &entry);
	struct object *again with_cleanup(object_unrefp) = get(&rig, &entry);
	struct object *rewritten with_cleanup(object_unrefp) = NULL;

	CHECK(first == again && first->fd >= 0);
	usleep(20000); /* ctime moves by ticks */
	entry = entry_for(unit_write_text("lib", "three"));
	rewritten = get(&rig, &entry);
	CHECK_NE(rewritten->id, first->id);
	CHECK_EQ(rewritten->size_bytes, 5);
}

TEST(a_file_that_took_the_name_or_the_inode_is_not_used)
{
	struct rig rig with_cleanup(rig_free) = rig_new();
	const struct map_entry replaced = entry_for(unit_write_text("replaced", "old"));
	const struct map_entry rewritten = entry_for(unit_write_text("rewritten", "old"));
	struct object *first with_cleanup(object_unrefp) = NULL;
	struct object *second with_cleanup(object_unrefp) = NULL;

	usleep(20000);
	REQUIRE(!rename(unit_write_text("new", "new"), replaced.name));
	unit_write_text("rewritten", "new");
	first = get(&rig, &replaced);
	second = get(&rig, &rewritten);
	CHECK_LT(first->fd, 0);
	CHECK_LT(second->fd, 0);
}

TEST(idle_files_are_closed_by_number_and_by_age_but_used_ones_stay)
{
	struct rig rig with_cleanup(rig_free) = rig_new();
	const struct map_entry used_entry = entry_for(unit_write_text("used", "x"));
	struct object *used with_cleanup(object_unrefp) = get(&rig, &used_entry);
	const size_t before = count_descriptors();

	for (int i = 0; i < 2 * OBJECT_STORE_IDLE_MAX; i++) {
		const struct map_entry entry =
			entry_for(unit_write_text(unit_format("%d", i), "x"));

		object_unref(get(&rig, &entry));
	}
	object_store_trim(rig.store, monotonic_ns());
	CHECK_EQ(count_descriptors() - before, OBJECT_STORE_IDLE_MAX);
	object_store_trim(rig.store, monotonic_ns() + OBJECT_STORE_IDLE_SECONDS * NS_PER_SEC);
	CHECK_EQ(count_descriptors(), before);
	CHECK_EQ(used->refs, 2);
}
