#include "recorder/user_stacks.h"

#include "base/container/hashmap.h"
#include "runtime/runtimes.h"
#include "steering/steering.h"

struct jit_user {
	struct jit_source *source;
	uint64_t generation; /* of the mappings that it has seen */
	const struct generated_code *generated;
	size_t claim_count;
};

struct user_stacks {
	const struct capture *capture;
	struct unwinder *unwinder;
	struct runtimes *runtimes;
	struct steering *steering; /* NULL without BPF */
	struct jit_options jit_options;
	struct hashmap jit_users; /* by the process's serial */
};
DEFINE_CLEANUP(struct user_stacks *, user_stacks_free);

struct user_stacks *user_stacks_new(const struct recorder_options *options,
				    const struct capture *capture, const struct system *system)
{
	const struct settings *settings = &capture_get_plan(capture)->settings;
	const struct bpf_tables *tables = capture_tables(capture);
	struct user_stacks *stacks with_cleanup(user_stacks_freep) = malloc(sizeof(*stacks));

	if (!stacks)
		return NULL;
	*stacks = (struct user_stacks){
		.capture = capture,
		.runtimes = runtimes_new(
			&(struct runtimes_options){ .table = runtime_table,
						    .reads_frames = settings->read_interpreters,
						    .max_depth = settings->max_depth }),
		.jit_options = { .proc_fd = system->proc_fd,
				 .clock = system->clock,
				 .jvm_attach = options->jvm_attach },
		.jit_users = HASHMAP_INIT(uint64_t, struct jit_user),
	};
	if (!stacks->runtimes ||
	    unwinder_new(&(struct unwinder_options){ options->unwind, settings->max_depth,
						     settings->cpu_count },
			 &stacks->unwinder))
		return NULL;
	if (tables)
		stacks->steering = steering_new(
			&(struct steering_options){ .tables = tables,
						    .unwinder = stacks->unwinder,
						    .walks_in_bpf = settings->walk,
						    .is_fp_only = options->unwind == UNWIND_FP,
						    .system = system });
	return !tables || stacks->steering ? take_ptr(stacks) : NULL;
}

void user_stacks_free(struct user_stacks *stacks)
{
	if (!stacks)
		return;
	hashmap_for_each(struct jit_user, user, &stacks->jit_users)
		jit_source_unref(user->source);
	hashmap_free(&stacks->jit_users);
	steering_free(stacks->steering);
	runtimes_free(stacks->runtimes);
	unwinder_free(stacks->unwinder);
	free(stacks);
}

static bool has_jit_frame(const struct unwind_result *user)
{
	const struct mapping *last = NULL;

	for (size_t i = 0; i < user->count; i++) {
		const struct mapping *mapping = user->frames[i].mapping;

		if (mapping && mapping != last && mapping_is_jit(mapping))
			return true;
		last = mapping;
	}
	return false;
}

static int find_jit_source(struct user_stacks *stacks, const struct process_runtimes *runtimes,
			   struct walk *walk)
{
	const struct process *process = walk->process;
	struct jit_user *user = hashmap_put(&stacks->jit_users, &process->serial, NULL);
	struct jit_options options = stacks->jit_options;

	if (!user)
		return -ENOMEM;
	/* The request is a signal, which only a target has to expect. */
	options.jvm_attach &= !(walk->sample->flags & SAMPLE_OUTSIDE_TARGET);
	if (!user->source && jit_source_new(&options, process, &user->source)) {
		hashmap_remove(&stacks->jit_users, &process->serial);
		return -ENOMEM;
	}
	/* Both change when a runtime is attached, or proves unreadable. */
	if (user->generated != runtimes->generated || user->claim_count != runtimes->claims.len) {
		const struct code_claim *claim = runtimes->claims.items;

		user->generated = runtimes->generated;
		user->claim_count = runtimes->claims.len;
		jit_source_set_writer(user->source, &user->generated->writer);
		if (user->generated->writer.is_map_stale && user->claim_count)
			jit_source_exclude(user->source, claim->start, claim->end);
	}
	if (user->generation != process->mappings.generation)
		jit_source_update(user->source, process, user->generation);
	user->generation = process->mappings.generation;
	walk->jit = user->source;
	return 0;
}

static bool lacked_memory(enum cause cause)
{
	return cause == CAUSE_STACK_TOO_LARGE || cause == CAUSE_STACK_ELSEWHERE ||
	       cause == CAUSE_STACK_UNREADABLE;
}

/* A wait has only one sample, however long it is. While it lasts, all of its stack can be read. */
static void walk_again_in_place(struct user_stacks *stacks, const struct unwind_guide *guide,
				struct walk *walk)
{
	const struct sample_record *sample = walk->sample;
	const size_t bytes = sample_frames_bytes(sample);
	auto_free struct sample_record *in_place =
		capture_wait_lasts(stacks->capture, sample) ? malloc(bytes) : NULL;

	if (!in_place)
		return;
	sample_copy_frames(in_place, sample);
	in_place->flags = (sample->flags & ~SAMPLE_COPY_CUT) | SAMPLE_STILL_BLOCKED;
	unwinder_walk(stacks->unwinder, walk->process, in_place, guide, &walk->user);
	if (!capture_wait_lasts(stacks->capture, sample))
		unwinder_walk(stacks->unwinder, walk->process, sample, guide, &walk->user);
}

static void walk_native_stack(struct user_stacks *stacks, const struct process_runtimes *runtimes,
			      struct walk *walk)
{
	const struct sample_record *sample = walk->sample;
	struct unwind_guide guide = { 0 };

	runtimes_guide(runtimes, &guide);
	if (stacks->steering)
		steering_guide(stacks->steering, walk->process, &guide);
	unwinder_walk(stacks->unwinder, walk->process, sample, &guide, &walk->user);
	if (stacks->steering)
		steering_learn(stacks->steering, walk->process, runtimes, sample, &walk->user);
	if (sample_is_wait(sample) && sample_part(sample, PART_STACK).bytes &&
	    lacked_memory(walk->user.cause))
		walk_again_in_place(stacks, &guide, walk);
}

/* What was read from a waiting thread's memory just now is right only if it has not run since. */
static void drop_if_woken(const struct user_stacks *stacks, const struct unwind_result *native,
			  struct walk *walk)
{
	const bool is_all_in_place = walk->sample->flags & SAMPLE_STILL_BLOCKED;

	if (!is_all_in_place && !(walk->named.is_in_place && walk->named.count))
		return;
	if (capture_wait_lasts(stacks->capture, walk->sample))
		return;
	if (is_all_in_place) {
		/* The registers, and so the leaf, were read in BPF. */
		walk->user.count = MIN(walk->user.count, 1);
		walk->user.cause = CAUSE_WOKE_EARLY;
		walk->named = (struct runtime_frames){ 0 };
	} else {
		walk->user = *native;
		walk->named = (struct runtime_frames){ .note = CAUSE_INTERP_NOT_READY };
	}
}

int user_stacks_walk(struct user_stacks *stacks, struct walk *walk)
{
	const struct sample_record *sample = walk->sample;
	struct process_runtimes *runtimes;
	struct unwind_result native;

	if (!walk->process) {
		if (!(sample->flags & SAMPLE_NO_USER_STACK))
			walk->user.cause = CAUSE_OTHER_NAMESPACE;
		if (sample->flags & SAMPLE_WITHHELD)
			walk->user.cause = CAUSE_WAKER_WITHHELD;
		if (sample->flags & SAMPLE_REGS_HALF_SAVED)
			walk->user.cause = CAUSE_ENTERING_KERNEL;
		return 0;
	}
	runtimes = runtimes_find(stacks->runtimes, walk->process, sample->header.time_ns);
	if (!runtimes)
		return -ENOMEM;
	walk_native_stack(stacks, runtimes, walk);
	native = walk->user;
	runtimes_name(stacks->runtimes, runtimes, walk->process, sample, &walk->user, &walk->named);
	drop_if_woken(stacks, &native, walk);
	if (sample->flags & SAMPLE_OUT_OF_TIME &&
	    (lacked_memory(walk->user.cause) || walk->user.cause == CAUSE_INTERP_TOO_DEEP))
		walk->user.cause = CAUSE_OUT_OF_TIME;
	if (stacks->steering)
		steering_send_layouts(stacks->steering, walk->process, runtimes, sample);
	return has_jit_frame(&walk->user) ? find_jit_source(stacks, runtimes, walk) : 0;
}

void user_stacks_prepare(struct user_stacks *stacks, const struct process *process)
{
	const struct process_runtimes *runtimes =
		stacks->steering ? runtimes_find(stacks->runtimes, process, 0) : NULL;

	if (runtimes)
		steering_send_layouts(stacks->steering, process, runtimes, NULL);
}

void user_stacks_forget(struct user_stacks *stacks, const struct process *process)
{
	struct jit_user *user = hashmap_get(&stacks->jit_users, &process->serial);

	if (stacks->steering)
		steering_forget(stacks->steering, process);
	runtimes_forget(stacks->runtimes, process);
	if (!user)
		return;
	jit_source_update(user->source, process, user->generation);
	jit_source_unref(user->source);
	hashmap_remove(&stacks->jit_users, &process->serial);
}

void user_stacks_visit_jit(const struct user_stacks *stacks,
			   void (*visit)(void *ctx, struct jit_source *source), void *ctx)
{
	hashmap_for_each(struct jit_user, user, &stacks->jit_users)
		visit(ctx, user->source);
}
