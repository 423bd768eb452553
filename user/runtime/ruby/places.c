#include "runtime/ruby/places.h"

#include "object/fde_table.h"
#include "runtime/placement.h"
#include "walk/ruby/step.h"

static bool is_generated(const struct unwind_frame *frame)
{
	return frame->mapping && mapping_is_jit(frame->mapping);
}

enum native_role ruby_role_of(const struct runtime_instance *instance,
			      const struct unwind_frame *frame)
{
	if (ruby_function_holds(instance->data, RUBY_EXEC, frame->runtime_addr))
		return ROLE_EVALUATOR;
	return runtime_file_holds(instance, frame) || is_generated(frame) ? ROLE_PLUMBING
									  : ROLE_FOREIGN;
}

/* Whether an anchor can name the native frame by an address. */
static bool has_extent(const struct unwind_result *native, size_t index)
{
	return index + 1 < native->count && native->frames[index].sp &&
	       native->frames[index].sp < native->frames[index + 1].sp;
}

static bool can_replace(const struct runtime_sample *sample, size_t index)
{
	return has_extent(sample->native, index) && placement_role(sample, index) == ROLE_PLUMBING;
}

static uint64_t measure_function(struct object *object, uint64_t file_off)
{
	struct elf_file *file with_cleanup(elf_file_closep) = NULL;
	struct fde_table *table with_cleanup(fde_table_closep) = NULL;
	uint64_t elf_vaddr;
	struct fde fde;

	if (object_open_elf(object, &file) || !elf_file_off_to_vaddr(file, file_off, &elf_vaddr) ||
	    fde_table_open(file, &table) || fde_table_find(table, elf_vaddr, &fde))
		return 0;
	return fde.end - elf_vaddr;
}

static bool runs_function(struct cache *sizes, const struct unwind_frame *frame, uint64_t addr)
{
	const struct mapping *mapping = frame->mapping;
	uint64_t key[2], *size;

	if (!mapping || mapping_is_jit(mapping) || addr < mapping->start ||
	    addr > frame->runtime_addr)
		return false;
	key[0] = mapping->object->id;
	key[1] = mapping_file_off(mapping, addr);
	size = cache_get(sizes, key, sizeof(key));
	if (!size && (size = cache_add(sizes, key, sizeof(key), sizeof(*size))))
		*size = measure_function(mapping->object, key[1]);
	return size && frame->runtime_addr - addr < *size;
}

/*
 * The caller of a C method's function, between the frame at `outer` and the next evaluator towards
 * the leaf. It is `outer` if there is none, as after a tail call.
 */
static size_t find_caller(struct cache *sizes, const struct runtime_sample *sample, size_t outer,
			  uint64_t function_addr)
{
	for (size_t i = outer; i-- > 1 && placement_role(sample, i) != ROLE_EVALUATOR;) {
		if (can_replace(sample, i) &&
		    runs_function(sizes, &sample->native->frames[i - 1], function_addr))
			return i;
	}
	return outer;
}

/* For the C methods that a thread or a fiber runs before any Ruby code. Else the frames' count. */
static size_t find_root(const struct runtime_sample *sample)
{
	for (size_t i = sample->native->count;
	     i-- && placement_role(sample, i) != ROLE_EVALUATOR;) {
		if (can_replace(sample, i))
			return i;
	}
	return sample->native->count;
}

/*
 * A run's first frame is pushed before vm_exec() is called, and popped before that returns, so
 * either may lack its partner at the leaf. Gives the evaluator of the first run that is kept.
 */
static int pair_leaf(const struct runtime_sample *sample, struct ruby_stack *stack, size_t *first)
{
	const struct unwind_result *native = sample->native;
	size_t runs = 0, evaluators = 0;

	/* Between fibers, the context changes before the native stack does. */
	if (stack->context.stack_addr && native->count && native->frames[native->count - 1].sp &&
	    placement_find(native, 0, stack->context.stack_addr) == native->count)
		return -EINVAL;
	vec_for_each(call, &stack->calls)
		runs += call->ends_run;
	for (size_t i = 0; i < native->count; i++)
		evaluators += placement_role(sample, i) == ROLE_EVALUATOR;
	if (evaluators == runs + 1)
		*first = placement_find_evaluator(sample, *first + 1);
	else if (runs == evaluators + 1 && stack->calls.items[0].ends_run)
		vec_remove(&stack->calls, 0, 1);
	else if (runs != evaluators)
		return -EINVAL;
	return 0;
}

static int assign(struct cache *sizes, const struct runtime_sample *sample,
		  struct ruby_stack *stack, bool is_whole)
{
	const struct unwind_result *native = sample->native;
	size_t index = placement_find_evaluator(sample, 0);
	bool is_from_c = true;

	if (is_whole && !native->cause && pair_leaf(sample, stack, &index))
		return -EINVAL;
	vec_for_each(call, &stack->calls) {
		if (index == native->count && !native->cause) {
			index = find_root(sample);
			if (index == native->count || !call->function_addr)
				return -EINVAL;
		}
		call->frame.native_index = (uint32_t)index;
		if (call->ends_run)
			index = placement_find_evaluator(sample, index + 1);
	}
	index = native->count;
	for (size_t i = stack->calls.len; i--;) {
		struct ruby_call *call = &stack->calls.items[i];

		index = MIN(index, call->frame.native_index);
		if (call->function_addr && is_from_c && index < native->count)
			index = find_caller(sizes, sample, index, call->function_addr);
		call->frame.native_index = (uint32_t)index;
		is_from_c = call->function_addr;
	}
	return 0;
}

/* The interpreter's loop; or generated code that Ruby's own file has called, and that caller. */
static bool is_part_of_run(const struct runtime_sample *sample, size_t index)
{
	const struct unwind_result *native = sample->native;
	size_t caller = index;

	while (caller < native->count && is_generated(&native->frames[caller]))
		caller++;
	if (caller > index)
		return caller < native->count &&
		       runtime_file_holds(sample->instance, &native->frames[caller]);
	return (index && is_generated(&native->frames[index - 1])) ||
	       ruby_function_holds(sample->instance->data, RUBY_LOOP,
				   native->frames[index].runtime_addr);
}

int ruby_place(struct cache *sizes, const struct runtime_sample *sample, struct ruby_stack *stack,
	       bool is_whole, struct frame_list *list)
{
	const struct unwind_result *native = sample->native;
	int ret = assign(sizes, sample, stack, is_whole);
	size_t next = 0;

	for (size_t i = 0; !ret && next < stack->calls.len; i++) {
		const bool by_order =
			i == native->count || placement_role(sample, i) == ROLE_EVALUATOR;
		const size_t before = next;

		for (; !ret && next < stack->calls.len &&
		       stack->calls.items[next].frame.native_index == i;
		     next++)
			ret = vec_push(&list->frames, stack->calls.items[next].frame);
		if (!ret && next == before) {
			if (!by_order && !(can_replace(sample, i) && is_part_of_run(sample, i)))
				continue;
			ret = frame_list_fold(list);
		}
		ret = ret
			      ?: vec_push(
					 &list->anchors,
					 (struct frame_anchor){ by_order ? 0 : native->frames[i].sp,
								list->frames.len });
	}
	return ret;
}
