#include <fcntl.h>
#include <fnmatch.h>

#include "base/clock.h"
#include "base/io/file.h"
#include "base/memory_limit.h"
#include "symbols/jit.h"
#include "symbols/jit/jitdump.h"
#include "symbols/jit/map_file.h"
#include "symbols/jit/perf_map.h"

/* A lookup reads this much at most, which takes milliseconds. The rest is left to tend(). */
#define SLICE_BYTES (2 * MIB)
#define TEND_BUDGET_NS (200 * NS_PER_MS)
#define SETTLE_BUDGET_NS (5 * NS_PER_SEC)
#define MISS_RECHECK_NS (10 * NS_PER_MS)

/* A map that is asked for is renewed often while code is new, but for at most 2% of the time. */
#define ASK_FIRST_WAIT_NS (200 * NS_PER_MS)
#define ASK_LONGEST_WAIT_NS (10 * NS_PER_SEC)
#define ASK_WAIT_PER_COST 50

/* When to ask the runtime for its map. */
struct ask_schedule {
	bool is_allowed;
	bool is_wanted;	 /* code may have been generated since the last map */
	bool has_missed; /* a lookup has found no name since then */
	bool is_asking, was_asked, has_answered;
	enum cause failure; /* of the last request */
	uint64_t wait_ns, next_ns;
	uint64_t settled_ns; /* no further map will be asked for to name samples before this */
};

static const struct jit_writer unknown_writer = { .without_map = CAUSE_JIT_NO_MAP };

struct jit_source {
	struct namer namer;
	pthread_mutex_t tend_lock; /* taken first; it guards `target` */
	struct jit_target target;

	pthread_mutex_t lock;
	struct root *root;
	struct map_owner owner;
	const struct jit_writer *writer;
	struct object *dump_file; /* NULL unless it has mapped a jitdump file */
	struct ask_schedule asking;
	uint64_t excluded_start, excluded_end;
	uint64_t checked_ns; /* when the files were last read */

	struct perf_map map;
	int map_fd; /* kept, in case the file is deleted */
	struct jitdump dump;
	enum cause map_cause, dump_cause;
	bool has_map_failed;
	size_t counted_bytes, shared_max_bytes;
};

/* The limit on memory is for all sources together, or each new target would raise it. */
static struct {
	atomic_size_t bytes, sources;
} all;

/* Returns whether all together are over the limit, and this one has grown past an equal share. */
static bool count_memory(struct jit_source *source)
{
	size_t before = source->counted_bytes;

	source->counted_bytes =
		code_table_bytes(&source->map.table) + code_table_bytes(&source->dump.table);
	all.bytes += source->counted_bytes - before;
	return source->counted_bytes > before && all.bytes > source->shared_max_bytes &&
	       source->counted_bytes > source->shared_max_bytes / all.sources;
}

static enum cause cause_of_failure(int code)
{
	if (code == -EFBIG || code == -E2BIG)
		return CAUSE_JIT_MAP_TOO_LARGE;
	return code ? CAUSE_JIT_MAP_UNREADABLE : CAUSE_NONE;
}

/* Of a runtime that can be asked, a map that it wrote at some earlier time is a last resort. */
static bool awaits_answer(const struct jit_source *source)
{
	return source->asking.is_asking ||
	       (source->writer->ask_for_map && source->asking.is_allowed &&
		!source->asking.was_asked && !source->owner.ended_ns);
}

static void refresh_map(struct jit_source *source)
{
	int fd = -1;
	enum cause refusal = map_file_open(&source->owner, &fd);

	if (!refusal) {
		close_fd(&source->map_fd);
		source->map_fd = fd;
	} else if (source->map_fd < 0) {
		source->map_cause = refusal;
		return;
	} else if (refusal == CAUSE_JIT_MAP_STALE) {
		source->map.is_behind = false; /* a later process with this PID has taken it over */
		return;
	}
	source->map_cause = cause_of_failure(
		perf_map_update(&source->map, source->map_fd, SLICE_BYTES, source->checked_ns));
	source->has_map_failed = source->map_cause;
}

/* What a file that failed has given may be out of date, so it is dropped, and not read again. */
static void refresh(struct jit_source *source)
{
	struct object *dump = source->dump_file;

	source->checked_ns = clock_monotonic_ns(source->owner.clock);
	if (dump && !source->dump_cause)
		source->dump_cause = cause_of_failure(
			jitdump_update(&source->dump, dump->fd, SLICE_BYTES, source->checked_ns));
	if (!awaits_answer(source) && !source->has_map_failed)
		refresh_map(source);
	if (count_memory(source)) {
		source->dump_cause = source->map_cause = CAUSE_JIT_MAP_TOO_LARGE;
		source->has_map_failed = true;
	}
	if (source->dump_cause)
		jitdump_free(&source->dump);
	if (source->has_map_failed)
		perf_map_free(&source->map);
	count_memory(source);
}

static bool is_behind(const struct jit_source *source)
{
	return source->map.is_behind || source->dump.is_behind;
}

/*
 * A map that is written on request shows one moment, so a name is sure only if the maps before and
 * after the sample both have it. Code can come and go between two maps without a trace, so one map
 * alone is trusted only if none shows that code is freed, and none is still to come.
 */
static bool find_in_map(const struct jit_source *source, uint64_t addr, uint64_t time_ns,
			struct code_match *match)
{
	const struct ask_schedule *asking = &source->asking;
	const struct perf_map *map = &source->map;
	const bool may_hear_more =
		asking->is_allowed && !source->owner.ended_ns && time_ns >= asking->settled_ns;

	if (!code_table_find(&map->table, addr, time_ns, match))
		return false;
	if (!source->writer->ask_for_map || time_ns == NAMER_TIME_NOW)
		return true;
	if (time_ns < MAX(map->first_ns, match->sure_ns) || time_ns >= map->whole_ns)
		match->is_in_doubt = map->has_freed || may_hear_more;
	return !match->is_in_doubt;
}

/* While a file is read only in part, the rest may hold a later entry for the address. */
static bool find(const struct jit_source *source, uint64_t addr, uint64_t time_ns,
		 struct code_match *match)
{
	return !is_behind(source) && (code_table_find(&source->dump.table, addr, time_ns, match) ||
				      find_in_map(source, addr, time_ns, match));
}

static enum cause cause_of_miss(const struct jit_source *source)
{
	if (source->dump_cause)
		return source->dump_cause;
	if (source->map_cause && source->map_cause != CAUSE_JIT_NO_MAP)
		return source->map_cause;
	if (is_behind(source))
		return CAUSE_JIT_MAP_TOO_LARGE;
	if (source->asking.failure)
		return source->asking.failure;
	if (source->map_fd >= 0)
		return CAUSE_JIT_NO_ENTRY;
	return source->dump_file ? CAUSE_JITDUMP_NO_ENTRY : source->writer->without_map;
}

static enum cause copy_match(const struct code_match *match, struct naming *naming)
{
	const struct symbol_frame frame = { .name = match->name,
					    .file = match->file,
					    .line = match->line };

	naming->symbol.start = match->start;
	return naming_copy_frames(naming, &frame, 1);
}

static enum cause look_up(struct namer *namer, uint64_t runtime_addr, uint64_t time_ns,
			  struct naming *naming)
{
	struct jit_source *source = (struct jit_source *)namer;
	struct code_match match = { 0 };
	enum cause cause;
	bool found;

	pthread_mutex_lock(&source->lock);
	if (runtime_addr >= source->excluded_start && runtime_addr < source->excluded_end) {
		cause = source->writer->without_map;
		pthread_mutex_unlock(&source->lock);
		return cause;
	}
	if (time_ns >= source->checked_ns && !is_behind(source))
		refresh(source);
	found = find(source, runtime_addr, time_ns, &match);
	if (!found && !is_behind(source) &&
	    clock_monotonic_ns(source->owner.clock) - source->checked_ns > MISS_RECHECK_NS) {
		refresh(source);
		found = find(source, runtime_addr, time_ns, &match);
	}
	if (found)
		cause = copy_match(&match, naming);
	else
		cause = match.is_in_doubt ? CAUSE_JIT_REUSED : cause_of_miss(source);
	naming->period = source->map.table.round - (time_ns < source->map.whole_ns);
	if (time_ns >= source->map.whole_ns || source->map.first_ns == source->map.whole_ns) {
		source->asking.has_missed |= !found;
		source->asking.is_wanted |= !found || source->asking.has_answered;
	}
	pthread_mutex_unlock(&source->lock);
	return cause;
}

static bool find_name(struct namer *namer, const char *name, uint64_t from, uint64_t *runtime_addr)
{
	struct jit_source *source = (struct jit_source *)namer;
	bool found;

	pthread_mutex_lock(&source->lock);
	found = code_table_find_name(source->dump_file ? &source->dump.table : &source->map.table,
				     name, from, runtime_addr);
	pthread_mutex_unlock(&source->lock);
	return found;
}

static bool is_request_due(const struct jit_source *source, bool settle)
{
	const struct ask_schedule *asking = &source->asking;

	if (!source->writer->ask_for_map || !asking->is_allowed || source->owner.ended_ns)
		return false;
	if (settle && (asking->has_missed || !asking->was_asked))
		return true;
	return asking->is_wanted && clock_monotonic_ns(source->owner.clock) >= asking->next_ns;
}

static void schedule_next(struct ask_schedule *asking, uint64_t now_ns, struct jit_answer answer,
			  uint64_t cost_ns)
{
	asking->wait_ns = MIN(MAX(asking->wait_ns * 3 / 2, ASK_FIRST_WAIT_NS), ASK_LONGEST_WAIT_NS);
	/* The first answer includes the start of the runtime's listener. */
	asking->next_ns = now_ns + MAX(asking->wait_ns,
				       asking->has_answered ? ASK_WAIT_PER_COST * cost_ns : 0);
	asking->was_asked = true;
	asking->has_answered |= !answer.failure;
	asking->is_allowed = answer.next != JIT_ASK_NEVER;
	asking->is_wanted |= answer.failure != CAUSE_NONE;
	asking->has_missed |= answer.next == JIT_ASK_SOON;
	asking->failure = answer.failure;
}

/* Lets go of the lock while it waits. */
static void ask_for_map(struct jit_source *source)
{
	const struct jit_writer *writer = source->writer;
	uint64_t start_ns = clock_monotonic_ns(source->owner.clock);
	struct jit_answer answer;

	source->asking.is_asking = true;
	source->asking.is_wanted = source->asking.has_missed = false;
	pthread_mutex_unlock(&source->lock);
	answer = writer->ask_for_map(&source->target);
	pthread_mutex_lock(&source->lock);
	source->asking.is_asking = false;
	schedule_next(&source->asking, clock_monotonic_ns(source->owner.clock), answer,
		      clock_monotonic_ns(source->owner.clock) - start_ns);
	if (!answer.failure)
		perf_map_restart(&source->map);
	refresh(source);
	if (!answer.failure)
		perf_map_backdate(&source->map, start_ns);
}

static void tend(struct namer *namer, bool settle)
{
	struct jit_source *source = (struct jit_source *)namer;
	uint64_t now_ns, deadline_ns;

	pthread_mutex_lock(&source->tend_lock);
	pthread_mutex_lock(&source->lock);
	now_ns = clock_monotonic_ns(source->owner.clock);
	if (is_request_due(source, settle))
		ask_for_map(source);
	else if (settle)
		refresh(source);
	if (settle)
		source->asking.settled_ns = now_ns;
	deadline_ns = monotonic_ns() + (settle ? SETTLE_BUDGET_NS : TEND_BUDGET_NS);
	while (is_behind(source) && monotonic_ns() < deadline_ns) {
		pthread_mutex_unlock(&source->lock);
		usleep(1); /* so that a lookup that waits gets its turn */
		pthread_mutex_lock(&source->lock);
		refresh(source);
	}
	pthread_mutex_unlock(&source->lock);
	pthread_mutex_unlock(&source->tend_lock);
}

void jit_source_set_writer(struct jit_source *source, const struct jit_writer *writer)
{
	pthread_mutex_lock(&source->lock);
	source->writer = writer;
	pthread_mutex_unlock(&source->lock);
}

void jit_source_exclude(struct jit_source *source, uint64_t start, uint64_t end)
{
	pthread_mutex_lock(&source->lock);
	source->excluded_start = start;
	source->excluded_end = end;
	pthread_mutex_unlock(&source->lock);
}

/* A runtime maps its jitdump file as code only so that profilers hear of it. */
static struct object *find_dump_file(const struct process *process, uint64_t since)
{
	struct object *found = NULL;

	address_space_for_each(mapping, &process->mappings, since) {
		if (mapping->object && mapping->object->fd >= 0 &&
		    !fnmatch("jit-[0-9]*.dump", path_base(mapping->object->path), 0))
			found = mapping->object;
	}
	return found;
}

void jit_source_update(struct jit_source *source, const struct process *process, uint64_t since)
{
	struct object *dump_file = find_dump_file(process, since);

	pthread_mutex_lock(&source->lock);
	source->owner.uid = process->uid;
	source->owner.ended_ns = process->ended_ns;
	if (dump_file && !source->dump_file) {
		source->dump_file = object_ref(dump_file);
		source->checked_ns = 0;
	}
	pthread_mutex_unlock(&source->lock);
}

/* A process that ended before its root could be opened most likely had kprof's, or no map there. */
static struct root *root_of(const struct process *process)
{
	int fd;

	if (process->root || process->pid != process->inner_pid)
		return root_ref(process->root);
	fd = open("/", O_PATH | O_DIRECTORY | O_CLOEXEC);
	return fd < 0 ? NULL : root_new(fd, false);
}

static void free_source(struct namer *namer)
{
	struct jit_source *source = (struct jit_source *)namer;

	perf_map_free(&source->map);
	jitdump_free(&source->dump);
	count_memory(source);
	all.sources--;
	object_unref(source->dump_file);
	root_unref(source->root);
	close_fd(&source->map_fd);
	close_fd(&source->target.pid_fd);
	free(source);
}

static const struct namer_ops jit_namer_ops = {
	.lookup = look_up,
	.find = find_name,
	.tend = tend,
	.free = free_source,
};

int jit_source_new(const struct jit_options *options, const struct process *process,
		   struct jit_source **source)
{
	struct jit_source *made = malloc(sizeof(*made));
	char name[16];

	if (!made)
		return -ENOMEM;
	*made = (struct jit_source){
		.namer = NAMER_INIT(&jit_namer_ops),
		.tend_lock = PTHREAD_MUTEX_INITIALIZER,
		.target = { .pid_fd = -1, .pid = process->pid, .inner_pid = process->inner_pid },
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.root = root_of(process),
		.owner = { .clock = options->clock ?: &clock_live,
			   .inner_pid = process->inner_pid,
			   .start_time_ns = process->start_time_ns },
		.writer = &unknown_writer,
		.map_fd = -1,
		.shared_max_bytes =
			options->shared_max_bytes ?: memory_share(JIT_SHARED_MAX_BYTES, 4),
	};
	all.sources++;
	made->target.root_fd = made->owner.root_fd = made->root ? made->root->fd : -1;
	snprintf(name, sizeof(name), "%u", process->pid);
	made->dump.clock_offset_ns = clock_offsets_read(options->proc_fd, name).monotonic_ns;
	if (options->jvm_attach && process->root && !process->ended_ns)
		made->target.pid_fd =
			openat(options->proc_fd, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	made->asking.is_allowed = made->target.pid_fd >= 0;
	jit_source_update(made, process, 0);
	*source = made;
	return 0;
}

struct jit_source *jit_source_ref(struct jit_source *source)
{
	if (source)
		namer_ref(&source->namer);
	return source;
}

void jit_source_unref(struct jit_source *source)
{
	if (source)
		namer_unref(&source->namer);
}

struct namer *jit_source_namer(struct jit_source *source)
{
	return &source->namer;
}
