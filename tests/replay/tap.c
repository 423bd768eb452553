#include "replay/tap.h"

#include <fcntl.h>
#include <limits.h>

#include "base/io/file.h"
#include "proc/mapped_file.h"
#include "proc/process.h"
#include "proc/procfs.h"
#include "replay/tape.h"

#define TAP_OF(pointer, member) ((struct tap *)((char *)(pointer)-offsetof(struct tap, member)))

/* A mapped file, held open until the run is over. */
struct held_file {
	char *path;
	int fd;
};

struct tap {
	struct capture capture;
	struct capture_method method;
	struct memory_reader memory;
	struct system system;
	const struct capture_method *real_method;
	struct capture *real;
	struct capture_handlers handlers; /* the recorder's */

	/* The drain thread's own. */
	struct tape tape;
	struct hashmap sampled; /* the PIDs of samples so far */
	VEC(struct held_file) files;
	uint64_t samples;

	pthread_mutex_t lock;
	struct tape answers; /* under the lock, since the worker asks too */
};

static void hold_file(struct tap *tap, uint32_t tid, const struct map_entry *entry)
{
	auto_free char *path = strndup(entry->name, map_entry_path_length(entry));
	int fd;

	if (map_entry_kind(entry) != MAP_KIND_FILE)
		return;
	vec_for_each(file, &tap->files) {
		if (!strcmp(file->path, path))
			return;
	}
	fd = mapped_file_open(&(struct mapped_file){
		.system = &tap->system,
		.process = &(struct process){ .live_tid = tid, .memory = &memory_reader_live },
		.entry = entry,
		.path = path });
	if (fd >= 0)
		TAPE_MUST(!vec_push(&tap->files, (struct held_file){ take_ptr(path), fd }));
}

/* Leaves the file's text in `text`. */
static void note_proc_file(struct tap *tap, uint32_t pid, const char *name, struct buf *text)
{
	char path[PROC_PATH_BYTES];

	buf_truncate(text, 0);
	if (!file_read(tap->system.proc_fd, procfs_path(path, pid, name), GIB, text))
		tape_add_proc_file(&tap->tape, pid, name, buf_str(text));
}

/* All that kprof reads of a process but its mappings. */
static void note_process(struct tap *tap, uint32_t pid)
{
	static const char *const names[] = { "stat", "status", "cgroup", "timens_offsets" };
	char path[PROC_PATH_BYTES], program[PATH_MAX] = { 0 };
	auto_buf struct buf text = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		note_proc_file(tap, pid, names[i], &text);
	if (readlinkat(tap->system.proc_fd, procfs_path(path, pid, "exe"), program,
		       sizeof(program) - 1) > 0)
		tape_add_proc_file(&tap->tape, pid, "exe", program);
}

static void note_side_event(struct tap *tap, enum tape_kind kind, const struct side_event *event)
{
	tape_add(&tap->tape, kind, event, sizeof(*event) + strlen(event->name) + 1);
}

/* An entry follows whatever its handler read from /proc, so that a replay has that ready. */
static void on_record(void *ctx, const struct record_header *record)
{
	const struct sample_record *sample = (const void *)record;
	struct tap *tap = ctx;
	bool is_new = false;

	tap->tape.now_ns = MAX(tap->tape.now_ns, record->time_ns);
	if (record->kind == RECORD_SAMPLE) {
		tap->samples += sample_count(sample);
		TAPE_MUST(hashmap_put(&tap->sampled, &sample->pid, &is_new));
	}
	if (is_new)
		note_process(tap, sample->pid);
	tap->handlers.record(tap->handlers.ctx, record);
	tape_add(&tap->tape, TAPE_RECORD, record, record->bytes);
}

static void on_side_event(void *ctx, const struct side_event *event)
{
	struct tap *tap = ctx;

	tap->tape.now_ns = MAX(tap->tape.now_ns, event->time_ns);
	tap->handlers.side(tap->handlers.ctx, event);
	if (event->pid && !(event->kind == SIDE_FORK
				    ? capture_wants_child(tap->real, event->parent_pid, event->pid)
				    : capture_wants(tap->real, event->pid)))
		return;
	note_side_event(tap, TAPE_SIDE, event);
	if (event->kind == SIDE_MMAP)
		hold_file(tap, event->pid,
			  &(struct map_entry){ .start = event->addr,
					       .end = event->addr + event->size,
					       .device = event->device,
					       .inode = event->inode,
					       .name = event->name });
}

struct visitor {
	struct tap *tap;
	side_visit_fn *visit;
	void *ctx;
};

static void on_future(void *ctx, const struct side_event *event)
{
	const struct visitor *visitor = ctx;

	note_side_event(visitor->tap, TAPE_FUTURE, event);
	visitor->visit(visitor->ctx, event);
}

/* The recorder calls this each time that it has read a process's mappings. */
static void look_ahead(struct capture *capture, uint32_t pid, side_visit_fn *visit, void *ctx)
{
	struct tap *tap = TAP_OF(capture, capture);
	auto_buf struct buf maps = { 0 };
	struct map_entry entry;
	char *rest;

	note_process(tap, pid);
	note_proc_file(tap, pid, "maps", &maps);
	capture_look_ahead(tap->real, pid, on_future, &(struct visitor){ tap, visit, ctx });
	rest = maps.data;
	for (const char *line; (line = strsep(&rest, "\n"));) {
		if (maps_parse_line(line, &entry))
			hold_file(tap, pid, &entry);
	}
}

static void end_read(struct tap *tap)
{
	struct counters counters;

	tap->tape.now_ns = MAX(tap->tape.now_ns, monotonic_ns());
	if (!capture_read_counters(tap->real, &counters)) {
		counters.taken -= tap->samples;
		tape_add(&tap->tape, TAPE_COUNTERS, &counters, sizeof(counters));
	}
	tape_add(&tap->tape, TAPE_READ_END, NULL, 0);
}

static struct capture *real_of(const struct capture *capture)
{
	return TAP_OF(capture, capture)->real;
}

static void add_process(struct capture *capture, uint32_t pid)
{
	capture_add_process(real_of(capture), pid);
	note_process(TAP_OF(capture, capture), pid);
}

static int watch(struct capture *capture, int fd)
{
	return capture_watch(real_of(capture), fd);
}

static int start(struct capture *capture, struct error *err)
{
	struct tape *tape = &TAP_OF(capture, capture)->tape;
	const int ret = capture_start(real_of(capture), err);

	tape->now_ns = tape->run.start_ns = monotonic_ns();
	tape->run.start_realtime_ns = realtime_ns();
	return ret;
}

static int use_sources(struct capture *capture, uint32_t mask, struct error *err)
{
	return capture_use_sources(real_of(capture), mask, err);
}

static void wait_for_records(struct capture *capture, uint64_t timeout_ns)
{
	tape_add(&TAP_OF(capture, capture)->tape, TAPE_READ_END, NULL, 0);
	capture_wait(real_of(capture), timeout_ns);
}

static uint64_t read_records(struct capture *capture)
{
	const uint64_t complete_ns = capture_read(real_of(capture));

	end_read(TAP_OF(capture, capture));
	return complete_ns;
}

static void flush(struct capture *capture)
{
	capture_flush(real_of(capture));
	end_read(TAP_OF(capture, capture));
}

static void stop(struct capture *capture)
{
	capture_stop(real_of(capture));
	end_read(TAP_OF(capture, capture));
}

static void close_capture(struct capture *capture)
{
	capture_close(real_of(capture));
}

static bool wants(const struct capture *capture, uint32_t pid)
{
	return capture_wants(real_of(capture), pid);
}

static int read_target_cpu(struct capture *capture, uint64_t *cpu_ns)
{
	const int ret = capture_read_target_cpu(real_of(capture), cpu_ns);

	if (!ret)
		tape_add(&TAP_OF(capture, capture)->tape, TAPE_CPU_TIME, cpu_ns, sizeof(*cpu_ns));
	return ret;
}

static int read_counters(const struct capture *capture, struct counters *counters)
{
	return capture_read_counters(real_of(capture), counters);
}

static bool note_answer(struct tap *tap, struct tape_question question, bool is_yes,
			const void *memory)
{
	pthread_mutex_lock(&tap->lock);
	tape_add_answer(&tap->answers, question, is_yes, memory);
	pthread_mutex_unlock(&tap->lock);
	return is_yes;
}

static bool wait_lasts(const struct capture *capture, const struct sample_record *sample)
{
	return note_answer(TAP_OF(capture, capture),
			   (struct tape_question){ sample->tid, 0, sample->header.time_ns },
			   capture_wait_lasts(real_of(capture), sample), NULL);
}

static int read_memory(void *ctx, const struct process *process, uint64_t runtime_addr, void *data,
		       size_t size)
{
	const int ret =
		memory_reader_live.read(memory_reader_live.ctx, process, runtime_addr, data, size);

	note_answer(ctx, (struct tape_question){ process->pid, (uint32_t)size, runtime_addr }, !ret,
		    data);
	return ret;
}

static const struct capture_ops ops = {
	.add_process = add_process,
	.watch = watch,
	.start = start,
	.use_sources = use_sources,
	.wait = wait_for_records,
	.read = read_records,
	.flush = flush,
	.stop = stop,
	.close = close_capture,
	.look_ahead = look_ahead,
	.wants = wants,
	.read_target_cpu = read_target_cpu,
	.read_counters = read_counters,
	.wait_lasts = wait_lasts,
};

static int open_capture(const struct capture_method *method, const struct capture_request *request,
			struct capture **capture, struct error *err)
{
	const struct capture_options *options = request->options;
	struct capture_request tapped = *request;
	struct tap *tap = TAP_OF(method, method);
	int ret;

	TAPE_MUST(options->target.pids.len == 1);
	tap->handlers = request->handlers;
	tapped.handlers =
		(struct capture_handlers){ .record = on_record, .side = on_side_event, .ctx = tap };
	ret = tap->real_method->open(tap->real_method, &tapped, &tap->real, err);
	if (ret)
		return ret;
	tap->capture = (struct capture){ &ops, tap->real->plan, tap->real->tables };
	tap->tape.run = (struct tape_run){ .frequency_hz = options->frequency_hz,
					   .mode = options->mode,
					   .cpus = tap->real->plan.settings.cpu_count,
					   .pid = options->target.pids.items[0],
					   .from_exec = options->target.from_exec };
	note_process(tap, tap->tape.run.pid);
	*capture = &tap->capture;
	return 0;
}

struct tap *tap_new(struct recorder_options *options)
{
	struct tap *tap = malloc(sizeof(*tap));

	TAPE_MUST(tap);
	*tap = (struct tap){ .method = { open_capture },
			     .memory = { read_memory, tap },
			     .system = system_live(procfs_open(NULL)),
			     .real_method = options->method,
			     .sampled = HASHMAP_INIT(uint32_t, char),
			     .lock = PTHREAD_MUTEX_INITIALIZER };
	TAPE_MUST(tap->system.proc_fd >= 0);
	tap->system.memory = &tap->memory;
	options->method = &tap->method;
	options->system = &tap->system;
	return tap;
}

/* Copies an open file to `path` under the tape's root, with the time when it was last written. */
static void save_file(const char *dir, const char *path, int from_fd)
{
	char to[2 * PATH_MAX], chunk[64 * KIB], *slash;
	auto_close int fd = -1;
	struct stat st;
	ssize_t got;

	snprintf(to, sizeof(to), "%s/root%s", dir, path);
	slash = strrchr(to, '/');
	*slash = '\0';
	TAPE_MUST(!file_make_dirs(to, 0755));
	*slash = '/';
	fd = open(to, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);
	TAPE_MUST(fd >= 0 && !fstat(from_fd, &st));
	while ((got = read(from_fd, chunk, sizeof(chunk))) > 0)
		TAPE_MUST(!file_write_all(fd, chunk, (size_t)got));
	futimens(fd, (struct timespec[]){ st.st_atim, st.st_mtim });
}

static void save_if_present(const char *dir, const char *path)
{
	auto_close int fd = open(path, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);

	if (fd >= 0)
		save_file(dir, path, fd);
}

void tap_finish(struct tap *tap, const char *dir)
{
	static const char *const kernel[] = { "/proc/kallsyms", "/proc/modules",
					      "/sys/kernel/notes" };
	char perf_map[32];

	/* A copy made within the tape's last tick would seem to have changed since it was mapped.
	 */
	usleep(20000);
	vec_for_each(file, &tap->files) {
		save_file(dir, file->path, file->fd);
		close(file->fd);
		free(file->path);
	}
	for (size_t i = 0; i < ARRAY_SIZE(kernel); i++)
		save_if_present(dir, kernel[i]);
	hashmap_for_each(char, member, &tap->sampled) {
		snprintf(perf_map, sizeof(perf_map), "/tmp/perf-%u.map",
			 *(const uint32_t *)hashmap_key(&tap->sampled, member));
		save_if_present(dir, perf_map);
	}
	vec_for_each(entry, &tap->answers.entries)
		tape_add(&tap->tape, TAPE_ANSWER, (*entry)->data, (*entry)->bytes);
	tape_save(&tap->tape, dir);
	tape_free(&tap->tape);
	tape_free(&tap->answers);
	vec_free(&tap->files);
	hashmap_free(&tap->sampled);
	close(tap->system.proc_fd);
	free(tap);
}
