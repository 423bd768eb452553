#include "capture/host/bpf_features.h"

#include <bpf/libbpf.h>

#include "base/macros.h"

static bool has_helper(enum bpf_func_id helper)
{
	return libbpf_probe_bpf_helper(BPF_PROG_TYPE_PERF_EVENT, helper, NULL) > 0;
}

static const char *find_first_lacking(bool as_old_kernel)
{
	static const struct {
		enum bpf_func_id helper;
		const char *name;
	} needs[] = {
		{ BPF_FUNC_loop, "bpf_loop" },
		{ BPF_FUNC_find_vma, "bpf_find_vma" },
		/* It rests on dynptrs, and came with the tables that grow in an interrupt. */
		{ BPF_FUNC_user_ringbuf_drain, "the BPF of Linux 6.1" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(needs); i++) {
		if (as_old_kernel || !has_helper(needs[i].helper))
			return needs[i].name;
	}
	return NULL;
}

struct bpf_features bpf_features_probe(bool as_old_kernel)
{
	const char *lacking = find_first_lacking(as_old_kernel);

	return (struct bpf_features){
		.first_lacking = lacking,
		/* No helper came with them, in Linux 5.12. This one was the next, in 5.13. */
		.has_pointer_arguments = !lacking || has_helper(BPF_FUNC_for_each_map_elem),
		.has_snprintf = !lacking || has_helper(BPF_FUNC_snprintf),
		.has_task_regs = !lacking || has_helper(BPF_FUNC_task_pt_regs),
		.has_cookies = !lacking || has_helper(BPF_FUNC_get_attach_cookie),
	};
}
