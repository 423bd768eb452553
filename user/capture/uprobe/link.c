#include "capture/uprobe/link.h"

#include <bpf/bpf.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <sys/syscall.h>

#include "base/io/file.h"
#include "base/text/parse.h"
#include "capture/host/hazard.h"

#define PMU_TYPE_PATH "/sys/bus/event_source/devices/uprobe/type"
#define RETURN_FLAG 1 /* in either kind of link */

/* Perf events are closed under two global locks, so more threads would only lose their order. */
#define CLOSER_THREADS_FOR_EVENTS 2
#define CLOSER_THREADS_FOR_LINKS 64
#define CLOSER_STACK_BYTES (256 * KIB)

/* Of union bpf_attr, for BPF_LINK_CREATE. libbpf and the headers of Debian 12 lack it. */
struct multi_link_attr {
	uint32_t program_fd, target_fd, attach_type, link_flags;
	uint64_t path, offsets, ref_ctr_offsets, cookies;
	uint32_t count, flags, pid, padding;
};

static int open_multi(const struct uprobe_link_spec *spec, const char *path)
{
	const struct multi_link_attr attr = { .program_fd = (uint32_t)spec->program_fd,
					      .attach_type = UPROBE_MULTI_ATTACH_TYPE,
					      .path = (uintptr_t)path,
					      .offsets = (uintptr_t)spec->file_offs,
					      .cookies = (uintptr_t)spec->cookies,
					      .count = (uint32_t)spec->count,
					      .flags = spec->is_trampoline ? RETURN_FLAG : 0,
					      .pid = spec->pid };
	const int fd = (int)syscall(SYS_bpf, BPF_LINK_CREATE, &attr, sizeof(attr));

	return fd < 0 ? neg_errno() : fd;
}

/*
 * A kernel that has such links refuses a directory with EBADF. The first versions ran the program
 * only in a process's first thread; the fix for that also refuses a negative PID.
 */
bool uprobe_links_hold_many(void)
{
	static const struct bpf_insn nothing[] = { { .code = BPF_ALU64 | BPF_MOV | BPF_K },
						   { .code = BPF_JMP | BPF_EXIT } };
	LIBBPF_OPTS(bpf_prog_load_opts, options, .expected_attach_type = UPROBE_MULTI_ATTACH_TYPE);
	auto_close int fd = bpf_prog_load(BPF_PROG_TYPE_KPROBE, NULL, "GPL", nothing,
					  ARRAY_SIZE(nothing), &options);
	struct uprobe_link_spec spec = { .program_fd = fd,
					 .file_offs = &(uint64_t){ 0 },
					 .count = 1 };

	if (fd < 0 || open_multi(&spec, "/") != -EBADF)
		return false;
	spec.pid = UINT32_MAX;
	return open_multi(&spec, "/") == -EINVAL;
}

static int open_event(const struct uprobe_link_spec *spec, const char *path)
{
	LIBBPF_OPTS(bpf_link_create_opts, options, .perf_event.bpf_cookie = spec->cookies[0]);
	struct perf_event_attr attr = { .size = sizeof(attr),
					.config = spec->is_trampoline ? RETURN_FLAG : 0,
					.uprobe_path = (uintptr_t)path,
					.probe_offset = spec->file_offs[0],
					.disabled = 1 }; /* the program runs all the same */
	auto_close int fd = -1;
	char text[32];
	uint64_t type;

	if (file_read_text(AT_FDCWD, PMU_TYPE_PATH, text, sizeof(text)) || !parse_dec(text, &type))
		return -ENOTSUP;
	attr.type = (uint32_t)type;
	fd = (int)syscall(SYS_perf_event_open, &attr, spec->pid, -1, -1, PERF_FLAG_FD_CLOEXEC);
	return fd < 0 ? neg_errno()
		      : bpf_link_create(spec->program_fd, fd, BPF_PERF_EVENT, &options);
}

int uprobe_link_open(const struct uprobe_link_spec *spec)
{
	char path[32];

	if (spec->is_trampoline && uprobe_trampoline_is_hazard(kernel_version_running()))
		return -EPERM;
	snprintf(path, sizeof(path), "/proc/self/fd/%d", spec->file_fd);
	return spec->holds_many ? open_multi(spec, path) : open_event(spec, path);
}

/* From 6.11 x86-64 returns by a system call, which seccomp lets pass only from cf6cb56ef244 on. */
bool uprobe_trampoline_is_hazard(uint64_t kernel_version UNUSED)
{
#ifdef __x86_64__
	return (kernel_version >= LINUX(6, 11, 0) && kernel_version < LINUX(6, 12, 14)) ||
	       (kernel_version >= LINUX(6, 13, 0) && kernel_version < LINUX(6, 13, 3));
#else
	return false;
#endif
}

void closer_init(struct closer *closer, bool links_hold_many)
{
	*closer = (struct closer){ .lock = PTHREAD_MUTEX_INITIALIZER,
				   .idle = PTHREAD_COND_INITIALIZER,
				   .threads_max = links_hold_many ? CLOSER_THREADS_FOR_LINKS
								  : CLOSER_THREADS_FOR_EVENTS };
}

static void *close_waiting(void *ctx)
{
	struct closer *closer = ctx;

	pthread_mutex_lock(&closer->lock);
	while (closer->waiting.len) {
		const int fd = closer->waiting.items[0];

		vec_remove(&closer->waiting, 0, 1);
		pthread_mutex_unlock(&closer->lock);
		close(fd);
		pthread_mutex_lock(&closer->lock);
	}
	closer->threads--;
	pthread_cond_broadcast(&closer->idle);
	pthread_mutex_unlock(&closer->lock);
	return NULL;
}

static bool start_closing(struct closer *closer)
{
	pthread_attr_t attr;
	pthread_t thread;
	bool has_started;

	pthread_attr_init(&attr);
	pthread_attr_setdetachstate(&attr, PTHREAD_CREATE_DETACHED);
	pthread_attr_setstacksize(&attr, CLOSER_STACK_BYTES);
	has_started = !pthread_create(&thread, &attr, close_waiting, closer);
	pthread_attr_destroy(&attr);
	return has_started;
}

void closer_add(struct closer *closer, int *fd)
{
	if (*fd < 0)
		return;
	pthread_mutex_lock(&closer->lock);
	if (closer->threads < closer->threads_max)
		closer->threads += start_closing(closer);
	if (closer->threads && !vec_push(&closer->waiting, *fd))
		*fd = -1;
	pthread_mutex_unlock(&closer->lock);
	close_fd(fd);
}

size_t closer_count(struct closer *closer)
{
	size_t count;

	pthread_mutex_lock(&closer->lock);
	count = closer->waiting.len + closer->threads;
	pthread_mutex_unlock(&closer->lock);
	return count;
}

void closer_finish(struct closer *closer)
{
	pthread_mutex_lock(&closer->lock);
	while (closer->threads)
		pthread_cond_wait(&closer->idle, &closer->lock);
	vec_free(&closer->waiting);
	pthread_mutex_unlock(&closer->lock);
}
