#include "capture/bpf/old_build.h"

#include <bpf/btf.h>

#include "base/embed.h"

#define FAR_BUFFERS_MIN 2 /* for a program, and one that interrupts it */
#define FAR_BUFFERS_MAX 8

EMBED_OLD_BPF(old_main, "kprof.bpf.o");

struct cursor old_build_of_main(void)
{
	return cursor_over(old_main, (size_t)(old_main_end - old_main));
}

int old_build_check(const struct bpf_features *features, const struct capture_plan *plan,
		    struct error *err)
{
	if (features->first_lacking && !old_build_of_main().size)
		return error_set(err, -EPROTONOSUPPORT,
				 "this kernel lacks %s, which kprof's BPF programs need on arm64",
				 features->first_lacking);
	if (!features->has_cookies && (plan->has_uprobes || plan->source_mask >> SOURCE_PROBE))
		return error_set(err, -ENOTSUP, BPF_LACKS_COOKIES);
	if (!features->has_snprintf && plan->source_mask & 1U << SOURCE_WAKERS)
		return error_set(err, -ENOTSUP, BPF_LACKS_SNPRINTF);
	return 0;
}

void old_build_plan(struct settings *settings)
{
	const uint32_t sample_bytes = sizeof(struct sample_record) + settings->tail_bytes;

	settings->far_buffers = MIN(MAX(settings->cpu_count, FAR_BUFFERS_MIN), FAR_BUFFERS_MAX);
	settings->far_buffer_bytes =
		MIN(settings->ring_bytes / 2,
		    sample_bytes + SAMPLE_FAR_BYTES_MAX + 2 * STACK_PIECE_BYTES);
}

void old_build_size_maps(struct bpf_object *object, const struct settings *settings,
			 uint32_t scratch_slots)
{
	struct bpf_map *far_buffers = bpf_object__find_map_by_name(object, "far_buffers");

	bpf_map__set_max_entries(bpf_object__find_map_by_name(object, "loop_states"),
				 scratch_slots);
	bpf_map__set_value_size(far_buffers,
				bpf_map__value_size(far_buffers) + settings->far_buffer_bytes);
	if (!settings->walk)
		return;
	bpf_map__set_max_entries(far_buffers, settings->far_buffers);
	bpf_map__set_max_entries(bpf_object__find_map_by_name(object, "walk_processes"),
				 OLD_WALK_PROCESSES_MAX);
}

static bool takes_pointer(const struct btf *btf, const struct btf_type *function)
{
	const struct btf_type *prototype = btf__type_by_id(btf, function->type);

	for (uint16_t i = 0; i < btf_vlen(prototype); i++) {
		const int id = btf__resolve_type(btf, btf_params(prototype)[i].type);

		if (id > 0 && btf_is_ptr(btf__type_by_id(btf, (uint32_t)id)))
			return true;
	}
	return false;
}

/* Functions that take pointers become static, and so are verified at each call. */
bool old_build_avoid_pointer_arguments(struct bpf_object *object)
{
	const struct btf *btf = bpf_object__btf(object);

	for (uint32_t id = 1; id < btf__type_cnt(btf); id++) {
		struct btf_type *type = (struct btf_type *)btf__type_by_id(btf, id);

		if (btf_is_func(type) && btf_vlen(type) == BTF_FUNC_GLOBAL &&
		    takes_pointer(btf, type) &&
		    !bpf_object__find_program_by_name(object,
						      btf__name_by_offset(btf, type->name_off)))
			type->info -= BTF_FUNC_GLOBAL - BTF_FUNC_STATIC; /* its linkage */
	}
	return btf__find_by_name_kind(btf, "needs_pointer_arguments", BTF_KIND_VAR) < 0;
}
