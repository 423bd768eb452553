/*
 * Loads the runtimes' BPF parts (bpf/runtime/part.h) beside the programs that already run.
 *
 * A part is an object of its own, so a run verifies only the runtimes that it meets. It is given
 * the main object's maps and settings, and its programs go into the arrays that the main programs
 * tail-call through. Sampling goes on throughout. An extension program (freplace) would serve too,
 * but loading one takes CAP_NET_ADMIN.
 */
#pragma once

#include <bpf/libbpf.h>

#include "capture/bpf/btf_excerpt.h"
#include "capture/bpf/tables.h"
#include "capture/host/bpf_features.h"
#include "wire/control.h"

struct part_state {
	bool was_tried, is_loaded;
	int layouts_fd; /* its map of layouts, once it is loaded */
	size_t layout_bytes;
};

/* The first six are set before the first call. */
struct runtime_parts {
	const struct bpf_object *main; /* loaded; borrowed, as are the settings */
	const struct settings *settings;
	int btf_fd;	     /* the excerpt of the kernel's types that `main` was relocated by */
	btf_query_vec hooks; /* the typed hooks of `main`, with their numbers */
	struct bpf_features features;
	enum bpf_attach_type uprobe_type; /* a tail call needs its caller's */

	struct part_state by_runtime[RUNTIMES_MAX];
};

/* Gives an object's programs for uprobes that attach type. */
void runtime_parts_type_uprobes(const struct runtime_parts *parts, struct bpf_object *object);

/* Loads a part unless that has been tried. NULL if it failed; -v shows why. */
const struct part_state *runtime_parts_load(struct runtime_parts *parts,
					    const struct bpf_part *part);

/* Also frees `btf_fd` and `hooks`. The programs go with the main object's arrays. */
void runtime_parts_free(struct runtime_parts *parts);
