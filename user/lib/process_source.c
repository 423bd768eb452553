/* A running process: its files, and the code that it generates. It follows dlopen and exec. */
#include "base/clock.h"
#include "base/container/cache.h"
#include "lib/source.h"
#include "proc/procfs.h"
#include "runtime/finder.h"
#include "symbols/jit.h"

#define OPEN_FILES_MAX 256

/* A JVM is asked for its map on a miss, but this seldom. */
#define SETTLE_INTERVAL_NS NS_PER_SEC

struct open_file {
	struct elf_symbols *symbols;
	enum cause cause; /* why `symbols` is NULL */
};

struct process_state {
	struct symbolizer_context *context;
	int proc_fd;
	struct process *process;
	uint64_t fresh_until_ns, settled_ns;
	struct cache files; /* of struct open_file, by object ID */
	struct jit_source *jit;
};

static uint64_t main_id(const struct process *process)
{
	return process->main ? process->main->id : 0;
}

/* Rereads the mappings, for at most a tenth of the time. An ended process keeps its last. */
static void refresh(struct process_state *state)
{
	struct process *now with_cleanup(process_freep) = NULL;
	struct process *before = state->process;
	uint64_t start_ns = monotonic_ns();

	if (start_ns < state->fresh_until_ns)
		return;
	/* The start is worked out from two clocks, so it is not exact. */
	if (!process_open(state->proc_fd, before->pid, &now, NULL) && now->mappings.count &&
	    now->start_time_ns < before->start_time_ns + 5 * NS_PER_MS) {
		if (main_id(now) != main_id(before))
			jit_source_unref(take_ptr(state->jit));
		else if (state->jit)
			jit_source_update(state->jit, now, 0);
		state->process = now;
		now = before;
	}
	state->fresh_until_ns = start_ns + 10 * (monotonic_ns() - start_ns);
}

static void close_file(void *file)
{
	elf_symbols_free(((struct open_file *)file)->symbols);
}

static int open_process(void *memory, struct symbolizer_context *context, struct error *err)
{
	struct process_state *state = memory;
	uint64_t start_ns = monotonic_ns();
	int ret;

	state->context = context;
	state->files = (struct cache){ .max_entries = OPEN_FILES_MAX, .release = close_file };
	state->proc_fd = procfs_open(err);
	if (state->proc_fd < 0)
		return state->proc_fd;
	if (!context->options.pid || context->options.pid > INT32_MAX)
		return error_set(err, -EINVAL, "this source needs a PID");
	ret = process_open(state->proc_fd, (uint32_t)context->options.pid, &state->process, err);
	state->fresh_until_ns = start_ns + 10 * (monotonic_ns() - start_ns);
	return ret;
}

static enum cause open_file(struct process_state *state, struct object *object,
			    struct elf_symbols **symbols)
{
	struct open_file *file = cache_get(&state->files, &object->id, sizeof(object->id));

	if (!file) {
		file = cache_add(&state->files, &object->id, sizeof(object->id), sizeof(*file));
		if (!file)
			return CAUSE_OUT_OF_MEMORY;
		file->cause = finder_open_object(state->context->finder, object, &file->symbols);
	}
	*symbols = file->symbols;
	return file->cause;
}

/* The file whose segments tell where its bytes lie. */
static const struct elf_file *layout_of(const struct elf_symbols *symbols)
{
	return elf_symbols_parts(symbols)->binary ?: elf_symbols_parts(symbols)->debug;
}

static int answer_from_file(struct process_state *state, const struct mapping *mapping,
			    uint64_t address, struct reply *reply)
{
	struct elf_symbols *symbols = NULL;
	enum cause cause = open_file(state, mapping->object, &symbols);
	uint64_t elf_vaddr = 0;

	if (!cause && !elf_file_off_to_vaddr(layout_of(symbols), mapping_file_off(mapping, address),
					     &elf_vaddr))
		cause = CAUSE_NO_SYMBOL;
	if (cause)
		return reply_with_cause(reply, address, mapping->object->path, cause);
	return reply_from_elf(reply, address, mapping->object->path, symbols, elf_vaddr);
}

/* Makes the source of generated code if need be, and brings it up to date. */
static int settle_jit(struct process_state *state)
{
	const struct jit_options options = {
		.proc_fd = state->proc_fd,
		.jvm_attach = state->context->options.flags & KPROF_JVM_ATTACH,
	};

	if (state->jit && monotonic_ns() - state->settled_ns < SETTLE_INTERVAL_NS)
		return 0;
	if (!state->jit && jit_source_new(&options, state->process, &state->jit))
		return -ENOMEM;
	jit_source_set_writer(state->jit, runtime_find_jit_writer(state->process));
	namer_tend(jit_source_namer(state->jit), true);
	state->settled_ns = monotonic_ns();
	return 0;
}

static int answer_from_jit(struct process_state *state, uint64_t address, uint64_t time_ns,
			   struct reply *reply)
{
	enum cause cause = CAUSE_JIT_NO_MAP;

	if (state->jit) {
		namer_tend(jit_source_namer(state->jit), false);
		cause = namer_lookup(jit_source_namer(state->jit), address, time_ns,
				     &reply->naming);
	}
	if (cause) {
		if (settle_jit(state))
			return -ENOMEM;
		cause = namer_lookup(jit_source_namer(state->jit), address, NAMER_TIME_NOW,
				     &reply->naming);
	}
	return reply_with_naming(reply, address, address, JIT_MODULE, cause);
}

static int symbolize_process(void *memory, const uint64_t *addresses, size_t count,
			     struct reply *reply)
{
	struct process_state *state = memory;
	uint64_t time_ns = monotonic_ns();
	int ret = 0;

	refresh(state);
	for (size_t i = 0; !ret && i < count; i++) {
		const struct mapping *mapping =
			address_space_find(&state->process->mappings, addresses[i]);

		if (!mapping)
			ret = reply_with_cause(reply, addresses[i], NULL, CAUSE_NO_MAPPING);
		else if (mapping_is_jit(mapping))
			ret = answer_from_jit(state, addresses[i], time_ns, reply);
		else
			ret = answer_from_file(state, mapping, addresses[i], reply);
	}
	return ret;
}

static bool find_in_mapping(struct process_state *state, const struct mapping *mapping,
			    const char *name, uint64_t *address)
{
	struct elf_symbols *symbols;
	uint64_t elf_vaddr = 0, size, file_off;

	if (mapping_is_jit(mapping))
		return !settle_jit(state) &&
		       namer_find(jit_source_namer(state->jit), name, MAX(*address, mapping->start),
				  address) &&
		       *address < mapping->end;
	if (open_file(state, mapping->object, &symbols))
		return false;
	for (; !elf_symbols_find_from(symbols, name, elf_vaddr, &elf_vaddr, &size); elf_vaddr++) {
		if (elf_file_vaddr_to_off(layout_of(symbols), elf_vaddr, &file_off) &&
		    file_off - mapping->file_off < mapping->end - mapping->start &&
		    mapping->start + file_off - mapping->file_off >= *address) {
			*address = mapping->start + file_off - mapping->file_off;
			return true;
		}
	}
	return false;
}

static int find_in_process(void *memory, const char *name, uint64_t from, uint64_t *address)
{
	struct process_state *state = memory;

	refresh(state);
	address_space_for_each(mapping, &state->process->mappings, 0) {
		uint64_t found = from;

		if (mapping->end > from && find_in_mapping(state, mapping, name, &found) &&
		    found >= from) {
			*address = found;
			return 0;
		}
	}
	return -ENOENT;
}

static void close_process(void *memory)
{
	struct process_state *state = memory;

	cache_free(&state->files);
	jit_source_unref(state->jit);
	process_free(state->process);
	if (state->context)
		close_fd(&state->proc_fd);
}

const struct source_kind process_source = {
	.state_bytes = sizeof(struct process_state),
	.open = open_process,
	.symbolize = symbolize_process,
	.find = find_in_process,
	.close = close_process,
};
