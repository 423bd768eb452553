// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * V8's BPF part: the step of walk/v8/step.h. The collector moves a young JSFunction within
 * milliseconds, so each is followed to its SharedFunctionInfo while the thread stands still.
 */
#include "runtime/side_stack.h"
#include "runtime/step.h"

#include "walk/v8/step.h"

RUNTIME_LAYOUTS(struct v8_layout);

/*
 * V8's heap is hundreds of small mappings, and finding one costs far more than a read. So this
 * remembers the granules that have proved to be ordinary memory.
 */
#define GRANULE_BYTES 16384ULL
#define KNOWN_GRANULES 16384

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, KNOWN_GRANULES);
	__type(key, __u32);
	__type(value, __u64);
} v8_granules SEC(".maps");

/* Whether `size` bytes at the address may be read (walk/user_memory.h). */
__noinline int v8_may_read(__u64 addr, __u64 size)
{
	const struct task_struct *task = current_task();
	const __u64 start = addr & ~(GRANULE_BYTES - 1);
	const __u64 seal = (start ^ FIELD(task, start_time) ^ FIELD(task, self_exec_id)) *
			   0x9e3779b97f4a7c15ULL;
	const __u32 index = (seal >> 32) % KNOWN_GRANULES;
	__u64 *known = bpf_map_lookup_elem(&v8_granules, &index);
	struct user_mapping mapping = { 0 };

	if (!known)
		return false;
	if (*known == seal && addr - start + size <= GRANULE_BYTES)
		return true;
	if (!user_mapping_allows(&mapping, addr, size))
		return false;
	if (mapping.start <= start && mapping.end >= start + GRANULE_BYTES)
		*known = seal;
	return true;
}

/* 0 if it cannot be read. */
static __always_inline __u64 read_word(__u64 addr)
{
	__u64 word = 0;

	if (v8_may_read(addr, sizeof(word)))
		user_read_unchecked(&word, sizeof(word), addr);
	return word;
}

/* Fills in the rest, given the function. */
__noinline int v8_resolve(const struct v8_layout *layout, struct v8_resolution *found)
{
	struct v8_shared_words words;
	__u64 addr;

	if (!layout || !found)
		return false;
	found->shared_info = read_word(v8_field_addr(found->function, layout->function_shared));
	addr = v8_field_addr(found->shared_info, layout->shared_scope);
	if (!v8_is_object(found->shared_info) || !v8_may_read(addr, sizeof(words)) ||
	    !user_read_unchecked(&words, sizeof(words), addr))
		return false;
	found->cookie = v8_cookie(&words, read_word(v8_field_addr(words.script, V8_SCRIPT_ID)));
	return true;
}

__noinline int v8_hash_code(struct v8_note *note, __u64 ip)
{
	const __u64 code = read_word(ip);

	if (!note || !code)
		return false;
	note->code_hash = v8_code_hash(code);
	note->flags |= V8_NOTE_CODE_HASHED;
	return true;
}

static __always_inline enum unwind_end step(__u32 slot, const struct v8_layout *layout,
					    struct unwind_state *state,
					    struct unwind_memory *memory, struct frame_note *words)
{
	const struct walker *walker = walker_at(slot);
	const __u64 ip = state->regs.r[ARCH_REG_IP];
	struct v8_note *note = (struct v8_note *)words;
	const enum unwind_end end = v8_step(layout, state, memory, note);
	struct v8_resolution found = { .function = note->object };

	if (end != UNWIND_GOES_ON || !walker)
		return end;
	if (note->flags & V8_NOTE_JAVASCRIPT && v8_resolve(layout, &found))
		v8_note_resolve(note, &found);
	/* The builtins, which lie in a file, never change. */
	if (!walker->range.object_id)
		v8_hash_code(note, ip);
	return end;
}

/* The words around a frame pointer, if the frame is JavaScript's. */
struct frame_words {
	__u64 function, context, caller_fp;
};

struct chain {
	struct user_mapping stack;
	__u64 fp, last_function;
	__u32 slot;
};

/* Returns whether there may be more. */
__noinline int v8_note_next_function(const struct v8_layout *layout, struct chain *chain)
{
	struct v8_resolution *found;
	struct frame_words words;
	__u64 addr;

	if (!layout || !chain)
		return false;
	addr = chain->fp - V8_FP_FUNCTION;
	found = side_stack_room(chain->slot, sizeof(*found));
	if (!found || !user_mapping_holds(&chain->stack, addr) ||
	    !user_read(&chain->stack, &words, sizeof(words), addr) || words.caller_fp <= chain->fp)
		return false;
	chain->fp = words.caller_fp;
	if (!v8_is_object(words.context) || !v8_is_object(words.function) ||
	    words.function == chain->last_function)
		return true;
	chain->last_function = found->function = words.function;
	if (v8_resolve(layout, found))
		side_stack_commit(chain->slot, sizeof(*found));
	return true;
}

struct chain_loop {
	const struct v8_layout *layout; /* of no use on old kernels (loop.h) */
	struct chain chain;
};

static long note_next(__u32 index, struct chain_loop *loop)
{
	const struct v8_layout *layout = OLD_KERNEL ? runtime_layout() : loop->layout;

	return scratch_is_late(loop->chain.slot, index) ||
	       !v8_note_next_function(layout, &loop->chain);
}
DEFINE_LOOP(note_next, struct chain_loop, settings.max_depth, LOOP_BATCH_SMALL);

/*
 * Where the walk has stopped in native code that BPF has no rules for, the rest is copied. Node's
 * own code keeps frame pointers, so they mostly lead to the functions in that copy. If they lead
 * astray, the notes are only not used.
 */
static __always_inline enum side_stack_end
note_functions(__u32 slot, const struct sample_record *sample, const struct v8_layout *layout)
{
	struct chain_loop loop = { layout, { .fp = sample->regs.r[ARCH_REG_FP], .slot = slot } };

	if (sample->walk_version &&
	    (sample->walk_end == UNWIND_AT_TOP || sample->walk_end == UNWIND_AT_MAX_DEPTH))
		return SIDE_STACK_NO_FRAMES;
	user_mapping_of_stack(&loop.chain.stack, sample->regs.r[ARCH_REG_SP]);
	LOOP(note_next, slot, settings.max_depth, &loop);
	return SIDE_STACK_WHOLE;
}

SIDE_STACK_PROGRAMS(note_functions);
STEP_PROGRAMS(step);
