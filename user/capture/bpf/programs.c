#include "capture/bpf/programs.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "base/io/file.h"
#include "base/log.h"
#include "capture/bpf/old_build.h"
#include "capture/bpf/runtime_parts.h"
#include "capture/bpf/typed_hooks.h"
#include "capture/host/bpf_features.h"
#include "capture/host/hazard.h"
#include "capture/host/host.h"
#include "capture/perf/counter_limits.h"
#include "kprof.skel.h"

#define FILES_MIN 96 /* ample for every map and program, each of which takes a descriptor */
#define FIRST_PID_NAMESPACE_INODE 0xeffffffcU
#define SCRATCH_HEAD_BYTES (sizeof(struct scratch_state) + sizeof(struct sample_record))

struct event_link {
	const struct bpf_program *program;
	struct bpf_link *link;
};

struct programs {
	struct kprof_bpf *object;
	struct settings settings;
	struct pid_set *sets[PID_SET_COUNT];
	struct runtime_parts parts;
	struct bpf_tables tables;
	VEC(struct event_link) event_links;
};

/* What libbpf and the verifier say is for -v. */
static int log_libbpf(enum libbpf_print_level level, const char *format, va_list args)
{
	auto_free char *text = NULL;
	char *rest, *line;

	if (level == LIBBPF_DEBUG || !log_enabled(LOG_LEVEL_DEBUG))
		return 0;
	if (vasprintf(&text, format, args) < 0) {
		text = NULL;
		return 0;
	}
	for (line = strtok_r(text, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest))
		log_debug("%s", line);
	return 0;
}

static void suit_kernel(struct settings *settings, const struct capture_options *options,
			const struct bpf_features *features)
{
	struct stat st;

	settings->nested =
		!stat("/proc/self/ns/pid", &st) && st.st_ino != FIRST_PID_NAMESPACE_INODE;
	settings->no_user_reads = !options->assume_safe_kernel && host_user_reads_unsafe();
	if (settings->no_user_reads)
		settings->walk = settings->read_interpreters = false;
	settings->has_task_regs = features->has_task_regs;
	if (features->first_lacking) {
		log_debug("this kernel lacks %s, so it gets the BPF programs for old kernels",
			  features->first_lacking);
		old_build_plan(settings);
	}
}

static void limit_counter_interrupts(struct settings *settings)
{
	const uint64_t allowed_ns = host_counter_interrupt_ns();

	settings->mean_ns_max = counter_mean_ns_max(allowed_ns);
	settings->walk_ns_max = counter_walk_ns_max(allowed_ns);
}

static bool is_old_build(const struct programs *programs)
{
	return programs->parts.features.first_lacking;
}

static struct bpf_map *set_map(const struct programs *programs, enum pid_set_name set)
{
	struct bpf_map *const maps[] = { programs->object->maps.target_pids,
					 programs->object->maps.target_tids,
					 programs->object->maps.cgroup_pids };

	return maps[set];
}

static bool uses_set(const struct settings *settings, enum pid_set_name set)
{
	const bool used[] = { settings->by_pid, settings->by_tid, settings->cgroup_id };

	return used[set];
}

static struct bpf_map *ring_map(const struct programs *programs, unsigned int index)
{
	char name[16];

	snprintf(name, sizeof(name), "ring%u", index);
	return bpf_object__find_map_by_name(programs->object->obj, name);
}

static void size_maps(struct programs *programs, const struct capture_plan *plan)
{
	const struct settings *settings = &plan->settings;
	struct kprof_bpf *object = programs->object;
	const uint32_t slots =
		settings->cpu_count * settings->scratch_per_cpu + settings->scratch_spares;

	for (unsigned int i = 0; i < settings->ring_count; i++)
		bpf_map__set_max_entries(ring_map(programs, i), settings->ring_bytes);
	for (enum pid_set_name set = 0; set < PID_SET_COUNT; set++) {
		if (!uses_set(settings, set))
			bpf_map__set_max_entries(set_map(programs, set), 1);
	}
	if (!settings->by_pid && !settings->by_tid)
		bpf_map__set_max_entries(object->maps.exited_tasks, 1);
	if (!settings->walk) {
		bpf_map__set_max_entries(object->maps.walk_processes, 1);
		bpf_map__set_max_entries(object->maps.walk_blocks, 1);
		bpf_map__set_max_entries(object->maps.walk_rules, 1);
		bpf_map__set_max_entries(object->maps.walk_slots, 1);
	} else if (!is_old_build(programs)) {
		bpf_map__set_map_flags(object->maps.walk_processes, BPF_F_NO_PREALLOC);
	}
	bpf_map__set_value_size(object->maps.scratches, SCRATCH_HEAD_BYTES + settings->tail_bytes);
	bpf_map__set_max_entries(object->maps.scratches, slots);
	bpf_map__set_max_entries(object->maps.walkers, slots);
	if (is_old_build(programs))
		old_build_size_maps(object->obj, settings, slots);
}

static void choose_programs(struct kprof_bpf *object, const struct capture_plan *plan)
{
	const struct settings *settings = &plan->settings;
	const bool by_number = settings->by_pid || settings->by_tid;
	const bool has_modules = !access("/proc/modules", F_OK);
	struct bpf_program *program;

	bpf_object__for_each_program(program, object->obj)
		bpf_program__set_autoload(program, false);
	bpf_program__set_autoload(object->progs.kprof_fork, by_number || settings->cgroup_id);
	bpf_program__set_autoload(object->progs.kprof_exit, by_number);
	bpf_program__set_autoload(object->progs.kprof_free, by_number);
	bpf_program__set_autoload(object->progs.kprof_census, by_number);
	bpf_program__set_autoload(object->progs.kprof_mod_load, has_modules);
	bpf_program__set_autoload(object->progs.kprof_mod_free, has_modules);
	bpf_program__set_autoload(object->progs.kprof_locate, settings->nested);
}

/* -EPROTONOSUPPORT if it is BPF itself that the kernel will not have. */
static int explain_refusal(int code, struct error *err)
{
	struct rlimit files, locked;

	/* libbpf has lifted the limit if it could. */
	if (code == -EPERM && kernel_version_running() < LINUX(5, 11, 0) &&
	    !getrlimit(RLIMIT_MEMLOCK, &locked) && locked.rlim_cur != RLIM_INFINITY)
		return error_set(
			err, -EPROTONOSUPPORT,
			"the kernel did not permit kprof's BPF programs: before Linux 5.11 "
			"they count against ulimit -l, which only CAP_SYS_RESOURCE lifts");
	if (code == -EPERM)
		return error_set(
			err, -EPROTONOSUPPORT,
			"the kernel did not permit kprof's BPF programs: a security module or "
			"a seccomp filter may forbid them");
	/* libbpf takes a probe that had no descriptor for a missing feature, and fails otherwise.
	 */
	if (code == -EMFILE || (!getrlimit(RLIMIT_NOFILE, &files) && files.rlim_cur < FILES_MIN))
		return error_sys(err, -EMFILE, "cannot load kprof's BPF programs");
	if (code == -ENOMEM)
		return error_set(err, code, "no memory for kprof's BPF maps");
	return error_set(err, -EPROTONOSUPPORT,
			 "this kernel refused kprof's BPF programs (-v shows the verifier's "
			 "reasons): %s",
			 strerror(-code));
}

static int map_sets(struct programs *programs)
{
	for (enum pid_set_name set = 0; set < PID_SET_COUNT; set++) {
		void *words;

		if (!uses_set(&programs->settings, set))
			continue;
		words = mmap(NULL, sizeof(struct pid_set), PROT_READ | PROT_WRITE, MAP_SHARED,
			     bpf_map__fd(set_map(programs, set)), 0);
		if (words == MAP_FAILED)
			return neg_errno();
		programs->sets[set] = words;
	}
	return 0;
}

static int attach(struct programs *programs, struct error *err)
{
	struct kprof_bpf *object = programs->object;
	LIBBPF_OPTS(bpf_test_run_opts, run);
	int ret = map_sets(programs);

	if (!ret && programs->settings.nested)
		ret = bpf_prog_test_run_opts(bpf_program__fd(object->progs.kprof_locate), &run);
	ret = ret ?: kprof_bpf__attach(object);
	return ret ? error_sys(err, ret, "cannot attach to the kernel's tracepoints") : 0;
}

/* The two builds have the same programs and variables, so one skeleton serves both. */
static int open_build(struct programs *programs, const struct bpf_object_open_opts *options)
{
	struct kprof_bpf *object = programs->object = calloc(1, sizeof(*object));
	int ret = object ? kprof_bpf__create_skeleton(object) : -ENOMEM;

	if (!ret && is_old_build(programs)) {
		object->skeleton->data = old_build_of_main().data;
		object->skeleton->data_sz = old_build_of_main().size;
	}
	ret = ret ?: bpf_object__open_skeleton(object->skeleton, options);
	if (!ret && !programs->parts.features.has_pointer_arguments)
		old_build_avoid_pointer_arguments(object->obj);
	return ret;
}

static int open_object(struct programs *programs, const struct capture_plan *plan)
{
	struct runtime_parts *parts = &programs->parts;
	char btf_path[32];
	LIBBPF_OPTS(bpf_object_open_opts, options, .btf_custom_path = btf_path);
	int ret;

	parts->btf_fd = memfd_create("btf", MFD_CLOEXEC);
	if (parts->btf_fd < 0)
		return neg_errno();
	snprintf(btf_path, sizeof(btf_path), "/proc/self/fd/%d", parts->btf_fd);
	typed_hooks_register();
	ret = open_build(programs, &options);
	if (ret)
		return ret;
	programs->object->rodata->settings = plan->settings;
	size_maps(programs, plan);
	choose_programs(programs->object, plan);
	parts->main = programs->object->obj;
	parts->settings = &programs->settings;
	return 0;
}

static int load(struct programs *programs)
{
	struct runtime_parts *parts = &programs->parts;
	struct bpf_object *object = programs->object->obj;
	int ret = typed_hooks_list(object, &parts->hooks);

	ret = ret ?: btf_excerpt_save(bpf_object__btf(object), &parts->hooks, parts->btf_fd);
	ret = ret ?: typed_hooks_assign(object, &parts->hooks);
	return ret ?: kprof_bpf__load(programs->object);
}

static void open_tables(struct programs *programs)
{
	const struct kprof_bpf *object = programs->object;

	programs->tables = (struct bpf_tables){
		.fds = { [TABLE_WALK_RULES] = bpf_map__fd(object->maps.walk_rules),
			 [TABLE_WALK_BLOCKS] = bpf_map__fd(object->maps.walk_blocks),
			 [TABLE_WALK_PROCESSES] = bpf_map__fd(object->maps.walk_processes),
			 [TABLE_WALK_SLOTS] = bpf_map__fd(object->maps.walk_slots),
			 [TABLE_SIDE_STACK_READERS] =
				 bpf_map__fd(object->maps.side_stack_readers) },
		.parts = &programs->parts,
		.walked_processes_max = bpf_map__max_entries(object->maps.walk_processes),
	};
}

void programs_load_runtimes(struct programs *programs, const struct capture_setup *setup)
{
	for (uint32_t runtime = 0; runtime < RUNTIMES_MAX; runtime++) {
		if (programs->settings.read_interpreters && setup->runtime_parts[runtime].name)
			runtime_parts_load(&programs->parts, &setup->runtime_parts[runtime]);
	}
}

int programs_open(struct capture_plan *plan, const struct capture_options *options,
		  struct programs **programs, struct error *err)
{
	const struct perf_event_kind *event = plan->sources[SOURCE_EVENT].sampler.event;
	struct bpf_features features;
	struct programs *made;
	int ret;

	libbpf_set_print(log_libbpf);
	features = bpf_features_probe(options->as_old_kernel);
	ret = old_build_check(&features, plan, err);
	if (ret)
		return ret;
	made = calloc(1, sizeof(*made));
	if (!made)
		return -ENOMEM;
	made->parts.features = features;
	suit_kernel(&plan->settings, options, &features);
	if (options->as_counter || (event && perf_event_kind_is_counter(event)))
		limit_counter_interrupts(&plan->settings);
	made->settings = plan->settings;
	ret = open_object(made, plan);
	if (ret) {
		programs_free(made);
		return explain_refusal(ret, err);
	}
	*programs = made;
	return 0;
}

static struct bpf_program *program_named(const struct programs *programs, const char *name)
{
	return bpf_object__find_program_by_name(programs->object->obj, name);
}

/* Where the skeleton keeps a program's link, which it destroys with the object. */
static struct bpf_link **link_of(const struct programs *programs, const char *name)
{
	const struct bpf_prog_skeleton *entry = programs->object->skeleton->progs;

	while (strcmp(entry->name, name) != 0)
		entry++;
	return entry->link;
}

void programs_want(struct programs *programs, const char *name)
{
	bpf_program__set_autoload(program_named(programs, name), true);
	bpf_program__set_autoattach(program_named(programs, name), false);
}

void programs_size_map(struct programs *programs, const char *name, uint32_t entries)
{
	bpf_map__set_max_entries(bpf_object__find_map_by_name(programs->object->obj, name),
				 entries);
}

void programs_omit_map(struct programs *programs, const char *name)
{
	bpf_map__set_autocreate(bpf_object__find_map_by_name(programs->object->obj, name), false);
}

void programs_want_map(struct programs *programs, const char *name)
{
	bpf_map__set_autocreate(bpf_object__find_map_by_name(programs->object->obj, name), true);
}

void programs_set_uprobe_type(struct programs *programs, enum bpf_attach_type type)
{
	programs->parts.uprobe_type = type;
	runtime_parts_type_uprobes(&programs->parts, programs->object->obj);
}

enum bpf_attach_type programs_uprobe_type(const struct programs *programs)
{
	return programs->parts.uprobe_type;
}

int programs_load(struct programs *programs, struct error *err)
{
	const int ret = load(programs);

	if (ret)
		return explain_refusal(ret, err);
	open_tables(programs);
	return attach(programs, err);
}

int programs_attach(struct programs *programs, const char *name, struct error *err)
{
	struct bpf_link **link = link_of(programs, name);

	*link = bpf_program__attach(program_named(programs, name));
	return *link ? 0 : error_sys(err, neg_errno(), "cannot attach to the kernel's tracepoints");
}

int programs_attach_event(struct programs *programs, const char *name, int event_fd,
			  uint64_t cookie)
{
	LIBBPF_OPTS(bpf_perf_event_opts, options, .bpf_cookie = cookie);
	struct event_link added = { .program = program_named(programs, name) };
	auto_close int fd = event_fd;

	if (vec_reserve(&programs->event_links, 1))
		return -ENOMEM;
	added.link = bpf_program__attach_perf_event_opts(added.program, fd, &options);
	if (!added.link)
		return neg_errno();
	fd = -1; /* the link closes it */
	return vec_push(&programs->event_links, added);
}

void programs_detach(struct programs *programs, const char *name)
{
	struct bpf_link **link = link_of(programs, name);

	bpf_link__destroy(*link);
	*link = NULL;
	for (size_t i = programs->event_links.len; i--;) {
		if (programs->event_links.items[i].program == program_named(programs, name)) {
			bpf_link__destroy(programs->event_links.items[i].link);
			vec_remove(&programs->event_links, i, 1);
		}
	}
}

void programs_clear_map(struct programs *programs, const char *name)
{
	const int fd = bpf_object__find_map_fd_by_name(programs->object->obj, name);
	char key[32], next[sizeof(key)] = { 0 };
	bool has_next = !bpf_map_get_next_key(fd, NULL, &next);

	while (has_next) {
		memcpy(key, next, sizeof(key));
		has_next = !bpf_map_get_next_key(fd, &key, &next);
		bpf_map_delete_elem(fd, &key);
	}
}

void programs_free(struct programs *programs)
{
	if (!programs)
		return;
	for (enum pid_set_name set = 0; set < PID_SET_COUNT; set++) {
		if (programs->sets[set])
			munmap(programs->sets[set], sizeof(struct pid_set));
	}
	vec_for_each(attached, &programs->event_links)
		bpf_link__destroy(attached->link);
	vec_free(&programs->event_links);
	runtime_parts_free(&programs->parts);
	kprof_bpf__destroy(programs->object);
	free(programs);
}

int programs_fd(const struct programs *programs, const char *name)
{
	return bpf_program__fd(program_named(programs, name));
}

int programs_map_fd(const struct programs *programs, const char *name)
{
	return bpf_object__find_map_fd_by_name(programs->object->obj, name);
}

int programs_ring_fd(const struct programs *programs, unsigned int index)
{
	return bpf_map__fd(ring_map(programs, index));
}

const struct bpf_tables *programs_tables(const struct programs *programs)
{
	return &programs->tables;
}

struct shared_state *programs_shared(const struct programs *programs)
{
	return &programs->object->bss->shared;
}

bool programs_set_has(const struct programs *programs, enum pid_set_name set, uint32_t pid)
{
	return programs->sets[set] && pid < PID_LIMIT &&
	       __atomic_load_n(&programs->sets[set]->words[pid / 64], __ATOMIC_RELAXED) >>
			       pid % 64 &
		       1;
}

void programs_set_add(struct programs *programs, enum pid_set_name set, uint32_t pid)
{
	if (programs->sets[set] && pid < PID_LIMIT)
		__atomic_fetch_or(&programs->sets[set]->words[pid / 64], 1ULL << pid % 64,
				  __ATOMIC_RELAXED);
}

int programs_read_counters(const struct programs *programs, struct counters *sum)
{
	auto_free struct counters *each = calloc(programs->settings.cpu_count, sizeof(*each));
	const uint32_t key = 0;

	if (!each)
		return -ENOMEM;
	if (bpf_map_lookup_elem(bpf_map__fd(programs->object->maps.counters), &key, each))
		return neg_errno();
	*sum = (struct counters){ 0 };
	for (uint32_t cpu = 0; cpu < programs->settings.cpu_count; cpu++) {
		sum->taken += each[cpu].taken;
		sum->ring_full += each[cpu].ring_full;
		sum->ring_locked += each[cpu].ring_locked;
		sum->no_scratch += each[cpu].no_scratch;
		sum->clock_taken += each[cpu].clock_taken;
		sum->walks += each[cpu].walks;
		sum->switches += each[cpu].switches;
		sum->switch_ns += each[cpu].switch_ns;
		sum->bpf_ns += each[cpu].bpf_ns;
		sum->untimed_waits += each[cpu].untimed_waits;
		sum->skipped_hits += each[cpu].skipped_hits;
		sum->untimed_calls += each[cpu].untimed_calls;
		sum->lost_unmaps += each[cpu].lost_unmaps;
		sum->unsent_waits += each[cpu].unsent_waits;
	}
	return 0;
}

/* The programs write nothing, so one read runs them over every task. */
static int iterate(const struct bpf_link *link)
{
	auto_close int fd = link ? bpf_iter_create(bpf_link__fd(link)) : -ENOTSUP;
	char nothing;

	if (fd < 0)
		return fd;
	while (read(fd, &nothing, sizeof(nothing)) < 0) {
		if (errno != EAGAIN && errno != EINTR)
			return neg_errno();
	}
	return 0;
}

int programs_read_target_cpu(struct programs *programs, uint64_t *cpu_ns)
{
	struct shared_state *shared = programs_shared(programs);
	int ret;

	shared->live_cpu_ns = 0;
	ret = iterate(programs->object->links.kprof_census);
	if (!ret)
		*cpu_ns = shared->live_cpu_ns + shared->exited_cpu_ns;
	return ret;
}

int programs_iterate(struct programs *programs, const char *name)
{
	return iterate(*link_of(programs, name));
}

int programs_read_iterator(struct programs *programs, const char *name, struct buf *out)
{
	auto_close int fd = bpf_iter_create(bpf_link__fd(*link_of(programs, name)));
	int ret = fd < 0 ? fd : -EAGAIN;

	/* The kernel pauses after many tasks for which nothing was written. */
	while (ret == -EAGAIN)
		ret = file_read_fd(fd, SIZE_MAX, out);
	return ret;
}

bool programs_wait_lasts(const struct programs *programs, uint32_t tid, uint64_t stack_ns)
{
	struct wait_state state;

	return !bpf_map_lookup_elem(bpf_map__fd(programs->object->maps.waits), &tid, &state) &&
	       state.since_ns && state.stack_ns == stack_ns;
}
