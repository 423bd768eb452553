#include "capture/bpf/typed_hooks.h"

#include <bpf/bpf.h>
#include <pthread.h>
#include <stdio.h>

#include "base/error.h"
#include "base/text/text.h"

struct hook_kind {
	const char *section_prefix, *btf_prefix;
	unsigned int btf_kind;
	enum bpf_attach_type attach_type;
};

static const struct hook_kind hook_kinds[] = {
	{ "tp_btf/", "btf_trace_", BTF_KIND_TYPEDEF, BPF_TRACE_RAW_TP },
	{ "iter/", "bpf_iter_", BTF_KIND_FUNC, BPF_TRACE_ITER },
};

/*
 * libbpf leaves the kernel's BTF alone only for a program that attaches to another program. So the
 * number travels in the place of that program's descriptor, until here.
 */
static int prepare_load(struct bpf_program *program UNUSED, struct bpf_prog_load_opts *options,
			long cookie UNUSED)
{
	if (options->attach_prog_fd)
		options->attach_btf_id = options->attach_prog_fd;
	options->attach_prog_fd = 0;
	return 0;
}

static int attach(const struct bpf_program *program, long attach_type, struct bpf_link **link)
{
	*link = attach_type == BPF_TRACE_ITER ? bpf_program__attach_iter(program, NULL)
					      : bpf_program__attach_trace(program);
	return *link ? 0 : neg_errno();
}

static void register_kinds(void)
{
	for (const struct hook_kind *kind = hook_kinds; kind < hook_kinds + ARRAY_SIZE(hook_kinds);
	     kind++) {
		LIBBPF_OPTS(libbpf_prog_handler_opts, options, .cookie = kind->attach_type,
			    .prog_prepare_load_fn = prepare_load, .prog_attach_fn = attach);

		/* If this fails for want of memory, so does the load. */
		libbpf_register_prog_handler(kind->section_prefix, BPF_PROG_TYPE_TRACING,
					     kind->attach_type, &options);
	}
}

void typed_hooks_register(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, register_kinds);
}

/* NULL for a program that has another kind of hook, or will not be loaded. */
static const struct hook_kind *kind_of(const struct bpf_program *program)
{
	for (size_t i = 0; bpf_program__autoload(program) && i < ARRAY_SIZE(hook_kinds); i++) {
		if (starts_with(bpf_program__section_name(program), hook_kinds[i].section_prefix))
			return &hook_kinds[i];
	}
	return NULL;
}

static const char *hook_of(const struct bpf_program *program)
{
	return strchr(bpf_program__section_name(program), '/') + 1;
}

static struct btf_query query_for(const struct bpf_program *program, const struct hook_kind *kind)
{
	struct btf_query query = { .kind = kind->btf_kind };

	snprintf(query.name, sizeof(query.name), "%s%s", kind->btf_prefix, hook_of(program));
	return query;
}

int typed_hooks_list(const struct bpf_object *object, btf_query_vec *queries)
{
	struct bpf_program *program;

	bpf_object__for_each_program(program, object) {
		const struct hook_kind *kind = kind_of(program);

		if (kind && vec_push(queries, query_for(program, kind)))
			return -ENOMEM;
	}
	return 0;
}

/* 0 if there is no answer. */
static uint32_t find_answer(const btf_query_vec *queries, struct btf_query wanted)
{
	vec_for_each(query, queries) {
		if (!strcmp(query->name, wanted.name))
			return query->id;
	}
	return 0;
}

int typed_hooks_assign(struct bpf_object *object, const btf_query_vec *queries)
{
	struct bpf_program *program;

	bpf_object__for_each_program(program, object) {
		const struct hook_kind *kind = kind_of(program);
		uint32_t id;
		int ret;

		if (!kind)
			continue;
		id = find_answer(queries, query_for(program, kind));
		ret = bpf_program__set_attach_target(program, (int)id,
						     id ? NULL : hook_of(program));
		if (ret)
			return ret;
	}
	return 0;
}
