/*
 * replay_host agent|record FOLDER CPUS PROCESSES SECONDS: replays a made-up host whose CPUs are all
 * busy, and prints what that cost as JSON.
 *
 * "agent" is the real agent at 19 Hz, which names and stores each interval of 10 s. "record" is one
 * run of `kprof record -a -F 999`, with its timeline, up to the named profile.
 *
 * FOLDER has the files program0, ... and library0, ... that bench_replay.py builds. They have the
 * same code under different build IDs, so one set of stacks, taken from real calls in this process,
 * serves all, while kprof sees nothing that they share. Programs, their call paths, the instruction
 * in the leaf and the kernel's paths are each drawn by Zipf's law.
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <malloc.h>
#include <math.h>

#include "agent/agent.h"
#include "base/io/file.h"
#include "proc/maps.h"
#include "proc/procfs.h"
#include "replay/made.h"
#include "replay/replay.h"
#include "store/store.h"

#define PROGRAMS 200
#define LIBRARIES 20
#define CGROUPS 1000
#define THREADS 4     /* in each process */
#define PATHS 4096    /* in each program: 8 to 32 calls, and for half of them more in a library */
#define LEAF_STOPS 8  /* instructions of a leaf at which it is sampled */
#define LEAF_CHOICE 4 /* what makes a generated function take the sample */
#define KERNEL_PATHS 1024
#define KERNEL_DEPTH_MAX 16
#define IN_KERNEL 0.25	     /* of the samples */
#define IN_LIBC 0.15	     /* of the others */
#define ENDING_A_SECOND 0.01 /* of the processes; as many start */

#define FIRST_PID 5000000
#define INTERVAL_SECONDS 10
#define WARM_UP_SECONDS 20
#define SAMPLES_PER_READ 512

typedef int walk_fn(int (*choose)(void), ucontext_t *context);

struct kernel_path {
	size_t depth;
	uint64_t frames[KERNEL_DEPTH_MAX];
};

struct host {
	const char *folder;
	struct tape tape;
	struct replay *replay;
	uint32_t *pids; /* process N runs program N % PROGRAMS */
	uint32_t process_count, next_pid;
	VEC(struct map_entry) code; /* this process's mappings */
	struct buf maps;	    /* what their names point into */
	struct kernel_path kernel_paths[KERNEL_PATHS];
	VEC(uint64_t) libc_functions;
	uint64_t samples, making_cpu_ns;
};

/* The call path that is being taken. The generated functions ask choose() for each step. */
static struct {
	struct tape stacks;
	ucontext_t context;
	walk_fn *library; /* is called from the program's leaf, unless NULL */
	long steps_left;
} path;

/* 0 to count - 1. */
static uint32_t draw_zipf(size_t count)
{
	return (uint32_t)pow((double)count + 1, drand48()) - 1;
}

static int choose(void)
{
	const double chance = drand48();

	if (path.steps_left-- > 0)
		return (chance > 0.7) + (chance > 0.88) + (chance > 0.96);
	if (path.steps_left == -1)
		return LEAF_CHOICE;
	if (!path.library)
		return !made_sample_of(&path.stacks, 0, &path.context);
	path.steps_left = 2 + lrand48() % 7;
	return !take_ptr(path.library)(choose, &path.context);
}

static walk_fn *load(const char *folder, const char *name)
{
	char file[PATH_MAX];
	void *code;

	snprintf(file, sizeof(file), "%s/%s0", folder, name);
	code = dlopen(file, RTLD_NOW);
	TAPE_MUST(code);
	return (walk_fn *)dlsym(code, "walk");
}

static void take_paths(const char *folder)
{
	walk_fn *program = load(folder, "program"), *library = load(folder, "library");

	for (int i = 0; i < PATHS; i++) {
		path.library = i % 2 ? library : NULL;
		path.steps_left = 8 + lrand48() % 25;
		program(choose, &path.context);
	}
}

static void find_libc_functions(struct host *host)
{
	char names[] =
		"memcpy malloc free strlen memcmp memset read write epoll_wait strcmp memchr "
		"pthread_mutex_lock pthread_mutex_unlock calloc realloc snprintf sendmsg "
		"recvmsg strchr strtol clock_gettime openat close mmap munmap qsort fwrite";

	for (char *rest = names, *name; (name = strsep(&rest, " "));)
		TAPE_MUST(!vec_push(&host->libc_functions, (uintptr_t)dlsym(RTLD_DEFAULT, name)));
}

/* The host has this machine's kernel, of which it runs one function in 32. */
static void make_kernel_paths(struct host *host)
{
	VEC(uint64_t) functions auto_vec = { 0 };
	FILE *symbols = fopen("/proc/kallsyms", "re");
	char line[1024], link[PATH_MAX];

	TAPE_MUST(symbols);
	for (int i = 0; fgets(line, sizeof(line), symbols) && !strstr(line, " _etext");) {
		if (strcasestr(line, " t ") && !strstr(line, " __") && ++i % 32 == 0)
			TAPE_MUST(!vec_push(&functions, strtoull(line, NULL, 16)));
	}
	fclose(symbols);
	for (struct kernel_path *at = host->kernel_paths; at < host->kernel_paths + KERNEL_PATHS;
	     at++) {
		at->depth = 4 + (size_t)lrand48() % (KERNEL_DEPTH_MAX - 3);
		for (size_t i = 0; i < at->depth; i++)
			at->frames[i] = functions.items[draw_zipf(functions.len)] + 1;
	}
	snprintf(link, sizeof(link), "%s/proc/kallsyms", replay_dir(host->replay));
	TAPE_MUST(!symlink("/proc/kallsyms", link));
}

static void read_own_code(struct host *host)
{
	struct map_entry entry;

	TAPE_MUST(!file_read(AT_FDCWD, "/proc/self/maps", GIB, &host->maps));
	for (char *rest = host->maps.data, *line; (line = strsep(&rest, "\n"));) {
		if (maps_parse_line(line, &entry) && entry.name[0] == '/')
			TAPE_MUST(!vec_push(&host->code, entry));
	}
}

/* What a program has in place of a file that this process has mapped. */
static const char *file_of(const struct host *host, uint32_t program, const char *own)
{
	static char file[PATH_MAX];
	const bool is_program = !strcmp(path_base(own), "program0");

	if (!is_program && strcmp(path_base(own), "library0") != 0)
		return own;
	snprintf(file, sizeof(file), "%s/%s%u", host->folder, is_program ? "program" : "library",
		 is_program ? program : program % LIBRARIES);
	return file;
}

/* One from before the run, which kprof reads from /proc. */
static void add_old_process(struct host *host, uint32_t index)
{
	const uint32_t pid = host->pids[index] = host->next_pid += THREADS;
	auto_buf struct buf text = { 0 };

	vec_for_each(entry, &host->code)
		buf_printf(&text, "%" PRIx64 "-%" PRIx64 " r-xp %" PRIx64 " 0:0 1 %s\n",
			   entry->start, entry->end, entry->file_off,
			   file_of(host, index % PROGRAMS, entry->name));
	tape_add_proc_file(&host->tape, pid, "maps", buf_str(&text));
	tape_add_proc_file(&host->tape, pid, "exe", file_of(host, index % PROGRAMS, "program0"));
	buf_truncate(&text, 0);
	buf_printf(&text, "0::/system.slice/service%u@%u.service\n", index % PROGRAMS,
		   index % CGROUPS / PROGRAMS);
	tape_add_proc_file(&host->tape, pid, "cgroup", buf_str(&text));
}

static void replace_process(struct host *host, uint32_t index)
{
	const uint32_t old_pid = host->pids[index], pid = host->next_pid += THREADS;

	made_side(&host->tape, SIDE_FORK, pid, "")->parent_pid = old_pid;
	for (uint32_t thread = THREADS; thread--;)
		made_side(&host->tape, SIDE_EXIT, old_pid, "")->tid = old_pid + thread;
	made_side(&host->tape, SIDE_EXEC, pid, "");
	vec_for_each(entry, &host->code)
		made_mmap(&host->tape, pid, entry->start, entry->end - entry->start,
			  file_of(host, index % PROGRAMS, entry->name))
			->file_off = entry->file_off;
	host->pids[index] = pid;
}

/* The leaf has just called `function`. The red zone has room for a return address. */
static void enter_function(struct sample_record *sample, uint64_t function)
{
	__u64 *regs = sample->regs.r;

#ifdef ARCH_X86_64
	regs[ARCH_REG_SP] -= sizeof(*regs);
	memcpy((char *)sample_part(sample, PART_STACK).data + regs[ARCH_REG_SP] -
		       sample->stack_addr,
	       &regs[ARCH_REG_IP], sizeof(*regs));
#else
	regs[ARCH_REG_LR] = regs[ARCH_REG_IP];
#endif
	regs[ARCH_REG_IP] = function;
}

static void add_sample(struct host *host, uint64_t time_ns)
{
	const uint32_t program = draw_zipf(PROGRAMS);
	const uint32_t index =
		program + PROGRAMS * ((uint32_t)lrand48() % (host->process_count / PROGRAMS));
	const uint32_t number = (draw_zipf(PATHS) + 97 * program) % PATHS;
	const struct sample_record *model = tape_sample_of(path.stacks.entries.items[number]);
	const struct kernel_path *kernel = &host->kernel_paths[draw_zipf(KERNEL_PATHS)];
	struct sample_record *sample;

	host->tape.now_ns = MAX(host->tape.now_ns, time_ns);
	sample =
		tape_add(&host->tape, TAPE_RECORD, NULL,
			 model->header.bytes + sizeof(struct part_header) + sizeof(kernel->frames));
	memcpy(sample, model, model->header.bytes);
	sample->header.time_ns = host->tape.now_ns;
	sample->header.cpu = (uint16_t)(host->samples++ % host->tape.run.cpus);
	sample->weight = NS_PER_SEC / host->tape.run.frequency_hz;
	sample->pid = sample->inner_pid = host->pids[index];
	sample->tid = sample->pid + draw_zipf(THREADS);
	sample->cgroup_id = UINT32_MAX + (uint64_t)index % CGROUPS;
	snprintf(sample->process_name, SAMPLE_NAME_BYTES, "program%u", program);
	if (drand48() < IN_KERNEL) {
		sample->flags |= SAMPLE_IN_KERNEL;
		sample_add_part(sample, PART_KERNEL_FRAMES, kernel->frames,
				kernel->depth * sizeof(*kernel->frames));
	}
	if (sample->flags & SAMPLE_IN_KERNEL || drand48() < IN_LIBC)
		enter_function(sample,
			       host->libc_functions.items[draw_zipf(host->libc_functions.len)]);
	else
		sample->regs.r[ARCH_REG_IP] -= 4 * draw_zipf(LEAF_STOPS);
}

static uint64_t thread_cpu_ns(void)
{
	return clock_ns(CLOCK_THREAD_CPUTIME_ID);
}

static void play_second(struct host *host)
{
	const uint64_t count = host->tape.run.cpus * host->tape.run.frequency_hz;
	const double ending = ENDING_A_SECOND * host->process_count / (double)count;
	const uint64_t start_ns = host->tape.now_ns, start_cpu_ns = thread_cpu_ns();

	for (uint64_t i = 1; i <= count; i++) {
		if (drand48() < ending)
			replace_process(host, (uint32_t)lrand48() % host->process_count);
		add_sample(host, start_ns + i * NS_PER_SEC / count);
		if (i % SAMPLES_PER_READ == 0 || i == count) {
			replay_play(host->replay);
			replay_drop_played(host->replay);
		}
	}
	host->making_cpu_ns += thread_cpu_ns() - start_cpu_ns;
}

/* Of kprof's own work so far, in all threads. */
static double cpu_seconds(const struct host *host)
{
	return (double)(clock_ns(CLOCK_PROCESS_CPUTIME_ID) - host->making_cpu_ns -
			replay_proc_cpu_ns(host->replay)) /
	       NS_PER_SEC;
}

static void forget_peak_rss(void)
{
	auto_close int fd = open("/proc/self/clear_refs", O_WRONLY | O_CLOEXEC);

	malloc_trim(0);
	TAPE_MUST(!file_write_all(fd, "5", 1));
}

static uint64_t peak_rss_bytes(void)
{
	auto_close int proc_fd = procfs_open(NULL);
	struct proc_status status;

	TAPE_MUST(!procfs_read_status(proc_fd, (uint32_t)getpid(), &status));
	return status.peak_rss_bytes;
}

/* What a live run would hold in the kernel: the rings, the side band, and room to build samples. */
static uint64_t buffer_bytes(const struct host *host, const struct capture_options *options)
{
	const struct capture_setup setup = { .max_depth = UNWIND_DEPTH_DEFAULT,
					     .read_interpreters = true };
	const uint32_t cpus = host->tape.run.cpus;
	struct capture_plan plan;

	TAPE_MUST(!capture_plan_make(&plan, options, &setup, cpus, cpus, NULL));
	return (uint64_t)plan.settings.ring_count * plan.settings.ring_bytes +
	       cpus * (plan.sideband_bytes +
		       (uint64_t)plan.settings.scratch_per_cpu * plan.settings.tail_bytes);
}

static void check_and_describe(const struct host *host, const struct profile *profile)
{
	const struct health *health = &profile->health;

	TAPE_MUST(health->samples == host->samples && health->complete_stacks == host->samples);
	TAPE_MUST(health->frames && health->named_frames == health->frames);
	printf("\"samples\": %" PRIu64 ", \"frames\": %" PRIu64 ", \"stacks\": %zu}\n",
	       host->samples, health->frames, profile->stacks.entries.len);
}

static void play_intervals(struct host *host, struct agent *agent, uint64_t seconds)
{
	for (uint64_t second = 1; second <= seconds; second++) {
		play_second(host);
		agent_tend(agent);
		if (second % INTERVAL_SECONDS == 0)
			agent_end_interval(agent);
	}
}

static void run_agent(struct host *host, uint64_t seconds)
{
	char store[] = "store-XXXXXX";
	const struct agent_options options = {
		.recorder = replay_options(host->replay),
		.interval_ns = INTERVAL_SECONDS * NS_PER_SEC,
		.labeller = { .host = "made", .node_root = host->folder },
		.store = mkdtemp(store),
		.retention = { .max_bytes = GIB, .max_age_ns = 7 * NS_PER_DAY }
	};
	struct profile *stored with_cleanup(profile_freep) = NULL;
	double start_s = cpu_seconds(host), warm_s;
	struct agent *agent;

	TAPE_MUST(options.store && !agent_new(&options, &agent, NULL) && !agent_start(agent, NULL));
	play_intervals(host, agent, WARM_UP_SECONDS);
	warm_s = cpu_seconds(host);
	play_intervals(host, agent, seconds);
	printf("{\"first_cores\": %f, \"cores\": %f, \"rss_bytes\": %" PRIu64
	       ", \"buffer_bytes\": %" PRIu64 ", ",
	       (warm_s - start_s) / WARM_UP_SECONDS, (cpu_seconds(host) - warm_s) / (double)seconds,
	       peak_rss_bytes(), buffer_bytes(host, &options.recorder.capture));
	agent_free(agent);
	TAPE_MUST(!store_query(store, &(struct store_query){ 0 }, &stored, NULL));
	check_and_describe(host, stored);
}

static void run_record(struct host *host, uint64_t seconds)
{
	struct recorder_options options = replay_options(host->replay);
	struct recorder *recorder with_cleanup(recorder_freep) = NULL;
	struct profile *profile with_cleanup(profile_freep) = NULL;
	double start_s = cpu_seconds(host), last_start_s = start_s, sampled_s;
	struct subscription *subscription;

	options.timeline = true;
	TAPE_MUST(!recorder_start(&options, &recorder, &subscription, NULL));
	for (uint64_t second = 0; second < seconds; second++) {
		last_start_s = cpu_seconds(host);
		play_second(host);
		TAPE_MUST(!recorder_tend(recorder, NULL));
	}
	sampled_s = cpu_seconds(host);
	recorder_stop(recorder);
	TAPE_MUST(!recorder_take(recorder, subscription, &profile, NULL));
	printf("{\"cores\": %f, \"last_cores\": %f, \"naming_s\": %f, \"rss_bytes\": %" PRIu64 ", ",
	       (sampled_s - start_s) / (double)seconds, sampled_s - last_start_s,
	       cpu_seconds(host) - sampled_s, peak_rss_bytes());
	check_and_describe(host, profile);
}

int main(int argc, char **argv)
{
	static struct host host = { .next_pid = FIRST_PID };
	bool is_agent;

	TAPE_MUST(argc == 6);
	is_agent = !strcmp(argv[1], "agent");
	host.folder = argv[2];
	host.tape = made_tape(CAPTURE_CPU);
	host.tape.run.frequency_hz = is_agent ? 19 : 999;
	host.tape.run.cpus = (uint32_t)strtoul(argv[3], NULL, 10);
	host.process_count = (uint32_t)strtoul(argv[4], NULL, 10);
	host.pids = calloc(host.process_count, sizeof(*host.pids));
	TAPE_MUST(host.pids && host.process_count >= CGROUPS);
	take_paths(host.folder);
	find_libc_functions(&host);
	read_own_code(&host);
	for (uint32_t index = 0; index < host.process_count; index++)
		add_old_process(&host, index);
	host.replay = replay_new(&host.tape);
	replay_drop_played(host.replay);
	make_kernel_paths(&host);
	forget_peak_rss();
	(is_agent ? run_agent : run_record)(&host, strtoull(argv[5], NULL, 10));
	replay_free(host.replay);
	return 0;
}
