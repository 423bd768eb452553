/* Two rows for the toy's two languages: "red" is also compiled, and "blue" is only interpreted. */
#include "runtime/landmarks.h"
#include "runtime/runtime.h"

#include "toy.h"

RUNTIME_BPF_PART(toy);

enum landmark {
	EVALUATOR,
	TOP,
	COMPILED,
	IS_READY,
	LANDMARK_COUNT,
};

struct toy {
	Elf64_Sym symbols[LANDMARK_COUNT];
	struct toy_layout layout;
	/* The side stack that read_side_stack() has made. */
	struct side_stack_header header;
	struct toy_frame frames[TOY_FRAMES_MAX];
};

static bool recognise(const struct elf_file *file, const char *evaluator, const char *top,
		      struct runtime_file *found)
{
	const char *const names[] = { evaluator, top, "toy_compiled", "toy_is_ready" };
	struct toy *toy = found->data;

	if (!landmarks_find(file, names, LANDMARK_COUNT, true, toy->symbols))
		return false;
	found->code_vaddr = toy->symbols[EVALUATOR].st_value;
	return true;
}

static bool recognise_red(const struct elf_file *file, const char *name UNUSED,
			  struct runtime_file *found)
{
	return recognise(file, "toy_run_red", "toy_red_top", found);
}

static bool recognise_blue(const struct elf_file *file, const char *name UNUSED,
			   struct runtime_file *found)
{
	return recognise(file, "toy_run_blue", "toy_blue_top", found);
}

static uint64_t address_of(const struct runtime_instance *instance, enum landmark landmark)
{
	return ((const struct toy *)instance->data)->symbols[landmark].st_value + instance->bias;
}

static enum cause attach(struct runtime_instance *instance, const struct process *process)
{
	const uint64_t compiled = address_of(instance, COMPILED);
	struct toy *toy = instance->data;
	bool is_ready = false;

	if (process_read_memory(process, address_of(instance, IS_READY), &is_ready, 1) || !is_ready)
		return CAUSE_INTERP_NOT_READY;
	toy->layout = (struct toy_layout){ instance->identity, address_of(instance, TOP) };
	instance->layout = &toy->layout;
	if (instance->runtime->step)
		instance->claims[instance->claim_count++] =
			(struct code_claim){ .start = compiled,
					     .end = compiled + toy->symbols[COMPILED].st_size };
	return CAUSE_NONE;
}

static enum unwind_end step(const struct runtime_instance *instance UNUSED,
			    struct unwind_state *state, struct unwind_memory *memory,
			    struct frame_note *note)
{
	return toy_step(state, memory, note);
}

/* Each method has a call inlined, and its "file" tells which of the two steps ran. */
static enum cause name_frame(const struct runtime_sample *sample UNUSED,
			     const struct unwind_frame *frame UNUSED, const struct frame_note *note,
			     struct frame_list *list)
{
	const char *file = note->words[TOY_NOTE_IN_BPF] ? "bpf" : "copy";
	char name[sizeof(__u64) + 1] = { 0 };

	memcpy(name, &note->words[TOY_NOTE_METHOD], sizeof(__u64));
	if (frame_list_add(list, "inlined", file, 1) || frame_list_add(list, name, file, 2))
		return CAUSE_INTERP_UNREADABLE;
	return CAUSE_NONE;
}

static struct cursor read_side_stack(const struct runtime_sample *sample, uint32_t max_depth UNUSED)
{
	struct toy *toy = sample->instance->data;
	uint64_t addr = 0;
	size_t count = 0;

	process_read_memory(sample->process, toy->layout.top_addr, &addr, sizeof(addr));
	while (addr && count < TOY_FRAMES_MAX &&
	       !process_read_memory(sample->process, addr, &toy->frames[count],
				    sizeof(*toy->frames)))
		addr = toy->frames[count++].previous;
	toy->header = (struct side_stack_header){
		.identity = toy->layout.identity,
		.size_bytes = (__u32)(sizeof(toy->header) + count * sizeof(*toy->frames)),
		.end = count && !addr ? SIDE_STACK_WHOLE : SIDE_STACK_BROKEN,
	};
	return cursor_over(&toy->header, toy->header.size_bytes);
}

/* Each frame has its own call of the evaluator. */
static int name_side_stack(const struct runtime_sample *sample, struct cursor items,
			   enum side_stack_end end UNUSED, struct frame_list *list)
{
	struct toy_frame frame;

	while (cursor_left(&items) >= sizeof(frame)) {
		cursor_read(&items, &frame, sizeof(frame));
		frame.name[TOY_NAME_BYTES - 1] = '\0';
		if (frame_list_add(list, frame.name, sample->instance->runtime->name, 1) ||
		    vec_push(&list->anchors, (struct frame_anchor){ 0, list->frames.len }))
			return -ENOMEM;
	}
	return 0;
}

static enum native_role role_of(const struct runtime_instance *instance,
				const struct unwind_frame *frame)
{
	const struct toy *toy = instance->data;

	if (frame->runtime_addr - address_of(instance, EVALUATOR) < toy->symbols[EVALUATOR].st_size)
		return ROLE_EVALUATOR;
	return runtime_file_holds(instance, frame) ? ROLE_PLUMBING : ROLE_FOREIGN;
}

#define TOY_SIDE_STACK                                                                             \
	.file_names = { "libtoy*" }, .data_bytes = sizeof(struct toy), .attach = attach,           \
	.bpf_part = &toy_bpf_part, .layout_bytes = sizeof(struct toy_layout),                      \
	.read_side_stack = read_side_stack, .name_side_stack = name_side_stack, .role_of = role_of

static const struct runtime red = {
	.name = "red",
	.recognise = recognise_red,
	.step = step,
	.prefers_bpf_step = true,
	.name_frame = name_frame,
	TOY_SIDE_STACK,
};

static const struct runtime blue = { .name = "blue", .recognise = recognise_blue, TOY_SIDE_STACK };

/* It takes the place of the real table, which the linker then leaves in its archive. */
const struct runtime *const runtime_table[RUNTIMES_MAX + 1] = { &red, &python_runtime, &blue,
								&generic_runtime };
