#include "base/cgroup_mounts.h"

#include <fcntl.h>
#include <sys/sysmacros.h>

#include "base/io/file.h"
#include "base/text/parse.h"
#include "base/text/text.h"

#define LISTING_BYTES_MAX (16 * MIB) /* of mountinfo, on a host with many containers */

typedef VEC(struct cgroup_mount) mount_vec;

/* Whether a list with commas has the first word of `words`. */
static bool lists(const char *list, const char *words)
{
	const size_t len = strcspn(words, ",");

	for (;; list++) {
		const size_t here = strcspn(list, ",");

		if (here == len && !strncmp(list, words, len))
			return true;
		list += here;
		if (!*list)
			return false;
	}
}

bool cgroup_mount_has(const struct cgroup_mount *mount, const char *controller)
{
	return lists(mount->controllers, controller);
}

/* Each hierarchy, as a mount without a directory. */
static int parse_own_cgroups(char *text, mount_vec *hierarchies)
{
	for (char *line; (line = strsep(&text, "\n"));) {
		const char *number = strsep(&line, ":"), *controllers = strsep(&line, ":");
		uint64_t hierarchy;

		if (line && parse_dec(number, &hierarchy) &&
		    vec_push(hierarchies, (struct cgroup_mount){ .hierarchy = (uint32_t)hierarchy,
								 .controllers = controllers,
								 .own_path = line }))
			return -ENOMEM;
	}
	return 0;
}

/* mountinfo writes a space as \040. */
static const char *unescape(char *path)
{
	char *out = path;

	for (const char *in = path; *in; in++, out++) {
		*out = *in;
		if (*in == '\\' && strspn(in + 1, "01234567") >= 3) {
			*out = (char)((in[1] - '0') << 6 | (in[2] - '0') << 3 | (in[3] - '0'));
			in += 3;
		}
	}
	*out = '\0';
	return path;
}

/* A line is: ID PARENT MAJOR:MINOR TOP DIR ... - TYPE SOURCE OPTIONS */
static bool parse_mount(char *line, const mount_vec *hierarchies, struct cgroup_mount *mount)
{
	char *tail = strstr(line, " - cgroup"), *fields[5];
	const bool is_v2 = tail && starts_with(tail, " - cgroup2 ");
	uint64_t major = 0, minor = 0;
	const char *options, *device;

	if (!tail || (!is_v2 && !starts_with(tail, " - cgroup ")))
		return false;
	options = strrchr(tail, ' ') + 1;
	*tail = '\0';
	for (size_t i = 0; i < ARRAY_SIZE(fields); i++) {
		fields[i] = strsep(&line, " ");
		if (!fields[i])
			return false;
	}
	device = fields[2];
	if (!scan_dec(&device, &major) || *device != ':' || !parse_dec(device + 1, &minor))
		return false;
	vec_for_each(known, hierarchies) {
		if (known->hierarchy ? is_v2 || !lists(options, known->controllers) : !is_v2)
			continue;
		*mount = *known;
		mount->device = makedev(major, minor);
		mount->top = strcmp(fields[3], "/") ? unescape(fields[3]) : "";
		mount->dir = unescape(fields[4]);
		return true;
	}
	return false;
}

/* systemd keeps every unit in its own hierarchy, and container runtimes use all that there are. */
static const char *const best_first[] = { "", "name=systemd", "memory", "cpu" };

static int rank_of(const struct cgroup_mount *mount)
{
	size_t rank = 0;

	while (rank < ARRAY_SIZE(best_first) && !cgroup_mount_has(mount, best_first[rank]))
		rank++;
	return (int)rank;
}

bool cgroup_mount_tells_of_services(const struct cgroup_mount *mount)
{
	return rank_of(mount) < (int)ARRAY_SIZE(best_first);
}

/* Mounts of one rank stay in the order of the listing. */
static int compare_mounts(const void *a, const void *b)
{
	const struct cgroup_mount *left = a, *right = b;

	return rank_of(left) - rank_of(right) ?: (int)(left->dir - right->dir);
}

int cgroup_mounts_read(int root_fd, struct cgroup_mounts *mounts)
{
	mount_vec hierarchies auto_vec = { 0 };
	struct cgroup_mount mount;
	int ret = file_read(root_fd, "proc/self/cgroup", LISTING_BYTES_MAX, &mounts->own_cgroups);
	char *text;

	ret = ret ?: file_read(root_fd, "proc/self/mountinfo", LISTING_BYTES_MAX, &mounts->listing);
	ret = ret ?: parse_own_cgroups(mounts->own_cgroups.data, &hierarchies);
	mounts->v2_has_perf_event = true;
	vec_for_each(hierarchy, &hierarchies)
		mounts->v2_has_perf_event &= !cgroup_mount_has(hierarchy, "perf_event");
	text = mounts->listing.data;
	for (char *line; !ret && (line = strsep(&text, "\n"));) {
		if (parse_mount(line, &hierarchies, &mount))
			ret = vec_push(&mounts->all, mount);
	}
	vec_sort(&mounts->all, compare_mounts);
	return ret == -ENOMEM ? ret : 0;
}

int cgroup_mounts_read_own(struct cgroup_mounts *mounts)
{
	auto_close int root_fd = open("/", O_PATH | O_DIRECTORY | O_CLOEXEC);

	return cgroup_mounts_read(root_fd, mounts);
}

void cgroup_mounts_free(struct cgroup_mounts *mounts)
{
	vec_free(&mounts->all);
	buf_free(&mounts->own_cgroups);
	buf_free(&mounts->listing);
}

int cgroup_mount_open(const struct cgroup_mount *mount)
{
	auto_close int fd = open(mount->dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	struct stat st;

	return fd < 0 || fstat(fd, &st) || st.st_dev != mount->device ? -ENOENT : take_fd(fd);
}

const char *cgroup_path_below(const char *path, const char *top)
{
	const size_t len = strcmp(top, "/") ? strlen(top) : 0;

	return !strncmp(path, top, len) && (!path[len] || path[len] == '/') ? path + len : NULL;
}
