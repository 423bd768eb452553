/*
 * V8, as Node embeds it. Its frames lie on the native stack. One step (walk/v8/step.h) follows
 * their frame pointers, in BPF where it can, and naming.h reads the rest from V8's heap afterwards.
 */
#include "runtime/v8/naming.h"

RUNTIME_BPF_PART(v8);

/* A program may start V8 late or never, so after these the search for its builtins is made rare. */
#define EAGER_ATTEMPTS 64

static bool recognise(const struct elf_file *file, const char *file_name UNUSED,
		      struct runtime_file *found)
{
	return v8_build_read(file, found, &((struct v8_process *)found->data)->build);
}

static void *open_reader(void)
{
	struct v8_codes *codes = malloc(sizeof(*codes));

	if (codes)
		v8_codes_init(codes);
	return codes;
}

static void sweep(void *shared, const struct cache *processes)
{
	struct v8_codes *codes = shared;

	cache_sweep(&codes->by_start, processes);
	cache_sweep(&codes->functions.by_key, processes);
	cache_sweep(&codes->functions.by_bytecode, processes);
	cache_sweep(&codes->functions.scripts, processes);
}

static void close_reader(void *shared)
{
	v8_codes_free(shared);
	free(shared);
}

static enum cause attach(struct runtime_instance *instance, const struct process *process)
{
	struct v8_process *v8 = instance->data;
	const struct v8_version *version = v8->build.version;
	const struct v8_heap heap = { process, &v8->build, &(struct read_budget){ 0 } };

	if ((++v8->attach_attempts > EAGER_ATTEMPTS && v8->attach_attempts % EAGER_ATTEMPTS) ||
	    !v8_builtins_read(&heap, instance->bias, &v8->builtins))
		return CAUSE_INTERP_NOT_READY;
	v8->layout = (struct v8_layout){
		.identity = instance->identity,
		.function_shared = version->function_shared,
		.shared_scope = version->shared_scope,
		.regexp_marker = (uint8_t)v8->build.constants[V8_MARKER_REGEXP],
	};
	instance->layout = &v8->layout;
	instance->claims[instance->claim_count++] =
		(struct code_claim){ .start = v8_builtins_file_off(v8),
				     .end = v8_builtins_file_off(v8) + v8->builtins.block_bytes,
				     .object_id = instance->object_id };
	instance->claims[instance->claim_count++] =
		(struct code_claim){ .end = V8_ADDRESS_MASK, .is_generated_only = true };
	return CAUSE_NONE;
}

static void detach(struct runtime_instance *instance)
{
	struct v8_process *v8 = instance->data;

	v8_builtins_free(&v8->builtins);
	vec_free(&v8->code_index);
}

static enum unwind_end step(const struct runtime_instance *instance, struct unwind_state *state,
			    struct unwind_memory *memory, struct frame_note *note)
{
	return v8_step(instance->layout, state, memory, (struct v8_note *)note);
}

static enum native_role role_of(const struct runtime_instance *instance,
				const struct unwind_frame *frame)
{
	return runtime_file_holds(instance, frame) ? ROLE_PLUMBING : ROLE_FOREIGN;
}

static const struct generated_code generated = { .writer.without_map = CAUSE_NODE_NO_MAP };
static const struct generated_code generated_if_read = { .writer.without_map =
								 CAUSE_NODE_UNREADABLE };

const struct runtime v8_runtime = {
	.name = "V8",
	.file_names = { "node", "nodejs", "libnode.so*" },
	.generated = &generated,
	.generated_if_read = &generated_if_read,
	.recognise = recognise,
	.data_bytes = sizeof(struct v8_process),
	.open = open_reader,
	.close = close_reader,
	.sweep = sweep,
	.attach = attach,
	.detach = detach,
	.bpf_part = &v8_bpf_part,
	.layout_bytes = sizeof(struct v8_layout),
	.step = step,
	.prefers_bpf_step = true,
	.has_side_notes = true,
	.name_frame = v8_name_frame,
	.role_of = role_of,
};
