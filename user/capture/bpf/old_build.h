/* The second build of the BPF objects, for kernels before Linux 6.1 (bpf/common.h). */
#pragma once

#include <bpf/libbpf.h>

#include "base/error.h"
#include "base/io/cursor.h"
#include "capture/host/bpf_features.h"
#include "capture/plan.h"

/* Such a kernel allocates the whole table of walked processes at the start. */
#define OLD_WALK_PROCESSES_MAX 512

/* The main object's file. It is empty where the architecture has no such build. */
struct cursor old_build_of_main(void);

/* -EPROTONOSUPPORT if no build suits the kernel, and -ENOTSUP if this plan does not. */
int old_build_check(const struct bpf_features *features, const struct capture_plan *plan,
		    struct error *err);

/* Fills in the settings that only this build reads. */
void old_build_plan(struct settings *settings);

/* Sizes the maps of the main object in which it differs from the ordinary one. */
void old_build_size_maps(struct bpf_object *object, const struct settings *settings,
			 uint32_t scratch_slots);

/*
 * Adapts an object that is yet to load to a kernel whose separately verified functions take only
 * numbers. Returns false for a part that says that it cannot be (bpf/runtime/part.h).
 */
bool old_build_avoid_pointer_arguments(struct bpf_object *object);
