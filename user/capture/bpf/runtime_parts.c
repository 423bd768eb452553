#include "capture/bpf/runtime_parts.h"

#include <bpf/bpf.h>
#include <fcntl.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/log.h"
#include "base/text/text.h"
#include "capture/bpf/old_build.h"
#include "capture/bpf/typed_hooks.h"

DEFINE_CLEANUP(struct bpf_object *, bpf_object__close);

/*
 * A tail call needs a program of its caller's type, so a part has one for each type and job. It is
 * called JOB_at_HOOK, and goes into the main object's array parts_at_HOOK.
 */
static const struct caller {
	const char *hook;
	const char *programs[6]; /* in the main object; ended by NULL */
} callers[] = {
	{ "event", { "kprof_clock", "kprof_event", "kprof_rss_fault" } },
	{ "switch", { "kprof_switch" } },
	{ "waking", { "kprof_waking" } },
	{ "raw", { "kprof_rss" } },
	{ "trace", { "kprof_trace" } },
	{ "probe", { "kprof_call" } },
	{ "uprobe", { "kprof_trap" } }, /* which is loaded with any other */
};

/* NULL if the part does not do that job. */
static struct bpf_program *find_program(const struct bpf_object *object,
					const struct caller *caller, enum runtime_job job)
{
	char name[32];

	snprintf(name, sizeof(name), "%s_at_%s", job == RUNTIME_JOB_STEP ? "step" : "side",
		 caller->hook);
	return bpf_object__find_program_by_name(object, name);
}

static void choose_programs(const struct runtime_parts *parts, struct bpf_object *object)
{
	for (size_t i = 0; i < ARRAY_SIZE(callers) * RUNTIME_JOB_COUNT; i++) {
		const struct caller *caller = &callers[i / RUNTIME_JOB_COUNT];
		const enum runtime_job job = i % RUNTIME_JOB_COUNT;
		struct bpf_program *program = find_program(object, caller, job);
		bool has_caller = false;

		for (const char *const *name = caller->programs; *name; name++)
			has_caller |= bpf_program__autoload(
				bpf_object__find_program_by_name(parts->main, *name));
		if (program)
			bpf_program__set_autoload(program, has_caller && (job != RUNTIME_JOB_STEP ||
									  parts->settings->walk));
	}
}

void runtime_parts_type_uprobes(const struct runtime_parts *parts, struct bpf_object *object)
{
	struct bpf_program *program;

	bpf_object__for_each_program(program, object) {
		if (!strcmp(bpf_program__section_name(program), "uprobe"))
			bpf_program__set_expected_attach_type(program, parts->uprobe_type);
	}
}

/* The settings lie among the part's own constants, so they are copied and not shared. */
static int copy_settings(const struct runtime_parts *parts, struct bpf_object *object)
{
	const struct btf *btf = bpf_object__btf(object);
	const int section_id = btf__find_by_name_kind(btf, ".rodata", BTF_KIND_DATASEC);
	const int variable_id = btf__find_by_name_kind(btf, "settings", BTF_KIND_VAR);
	struct bpf_map *map = bpf_object__find_map_by_name(object, ".rodata");
	const struct btf_type *section;
	size_t size = 0;
	char *data = map ? (char *)bpf_map__initial_value(map, &size) : NULL;

	if (!data || section_id < 0)
		return -EINVAL;
	section = btf__type_by_id(btf, (uint32_t)section_id);
	for (uint16_t i = 0; i < btf_vlen(section); i++) {
		const struct btf_var_secinfo *variable = btf_var_secinfos(section) + i;

		if ((int)variable->type == variable_id &&
		    variable->offset + sizeof(*parts->settings) <= size) {
			memcpy(data + variable->offset, parts->settings, sizeof(*parts->settings));
			return 0;
		}
	}
	return -EINVAL;
}

/* A map of the main object's name is that map. Of the rest, an array of no size is per slot. */
static int share_maps(const struct runtime_parts *parts, struct bpf_object *object)
{
	const struct bpf_map *scratches = bpf_object__find_map_by_name(parts->main, "scratches");
	struct bpf_map *map;
	int ret = 0;

	bpf_object__for_each_map(map, object)
	{
		const struct bpf_map *shared =
			bpf_map__is_internal(map)
				? NULL
				: bpf_object__find_map_by_name(parts->main, bpf_map__name(map));

		if (shared)
			ret = bpf_map__reuse_fd(map, bpf_map__fd(shared));
		else if (!bpf_map__max_entries(map))
			ret = bpf_map__set_max_entries(map, bpf_map__max_entries(scratches));
		if (ret)
			return ret;
	}
	return 0;
}

static int install_programs(const struct runtime_parts *parts, const struct bpf_object *object,
			    uint32_t runtime)
{
	for (size_t i = 0; i < ARRAY_SIZE(callers) * RUNTIME_JOB_COUNT; i++) {
		const struct caller *caller = &callers[i / RUNTIME_JOB_COUNT];
		const enum runtime_job job = i % RUNTIME_JOB_COUNT;
		const struct bpf_program *program = find_program(object, caller, job);
		const uint32_t index = RUNTIME_PROGRAM_INDEX(runtime, job);
		const int fd =
			program && bpf_program__autoload(program) ? bpf_program__fd(program) : -1;
		char array[32];

		snprintf(array, sizeof(array), "parts_at_%s", caller->hook);
		if (fd >= 0 &&
		    bpf_map_update_elem(bpf_object__find_map_fd_by_name(parts->main, array), &index,
					&fd, BPF_ANY))
			return neg_errno();
	}
	return 0;
}

/* The arrays keep the programs, and those keep their maps, so the object need not stay open. */
static int load(const struct runtime_parts *parts, const struct bpf_part *part,
		struct part_state *state)
{
	struct bpf_object *object with_cleanup(bpf_object__closep) = NULL;
	char btf_path[32];
	LIBBPF_OPTS(bpf_object_open_opts, options, .object_name = "part",
		    .btf_custom_path = btf_path);
	const struct cursor file = parts->features.first_lacking ? part->old_object : part->object;
	const struct bpf_map *layouts;
	int ret;

	snprintf(btf_path, sizeof(btf_path), "/proc/self/fd/%d", parts->btf_fd);
	object = bpf_object__open_mem(file.data, file.size, &options);
	if (!object)
		return neg_errno();
	if (!parts->features.has_pointer_arguments && !old_build_avoid_pointer_arguments(object))
		return -ENOPROTOOPT;
	layouts = bpf_object__find_map_by_name(object, "layouts");
	choose_programs(parts, object);
	runtime_parts_type_uprobes(parts, object);
	ret = layouts ? copy_settings(parts, object) : -EINVAL;
	ret = ret ?: share_maps(parts, object);
	ret = ret ?: typed_hooks_assign(object, &parts->hooks);
	ret = ret ?: bpf_object__load(object);
	ret = ret ?: install_programs(parts, object, part->runtime);
	if (ret)
		return ret;
	state->layout_bytes = bpf_map__value_size(layouts);
	state->layouts_fd = fcntl(bpf_map__fd(layouts), F_DUPFD_CLOEXEC, 0);
	return state->layouts_fd < 0 ? neg_errno() : 0;
}

const struct part_state *runtime_parts_load(struct runtime_parts *parts,
					    const struct bpf_part *part)
{
	struct part_state *state = &parts->by_runtime[part->runtime];

	if (!state->was_tried) {
		const uint64_t start_ns = monotonic_ns();
		const int ret = load(parts, part, state);

		state->was_tried = true;
		state->is_loaded = !ret;
		if (ret == -ENOPROTOOPT)
			log_info("On this kernel, the frames of %s are read a moment after each "
				 "sample, as with --unwind copy.",
				 part->name);
		else if (ret)
			log_warn(
				"cannot load the BPF part of %s, so its frames will be missing: %s",
				part->name, strerror(-ret));
		else
			log_debug("loaded the BPF part of %s in %.1f ms", part->name,
				  (double)(monotonic_ns() - start_ns) / NS_PER_MS);
	}
	return state->is_loaded ? state : NULL;
}

void runtime_parts_free(struct runtime_parts *parts)
{
	for (size_t runtime = 0; runtime < RUNTIMES_MAX; runtime++) {
		if (parts->by_runtime[runtime].is_loaded)
			close(parts->by_runtime[runtime].layouts_fd);
	}
	close_fd(&parts->btf_fd);
	vec_free(&parts->hooks);
}
