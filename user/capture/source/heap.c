/*
 * --alloc and --leaks: bpf/source/heap.h tells how they are measured. In a run with both, they
 * share their probes and their samples, which are then those of --alloc.
 */
#include <stdio.h>

#include "capture/bpf/programs.h"
#include "capture/source/allocators.h"
#include "capture/source/source.h"
#include "wire/heap.h"

#define BURST_RATE_HZ 2000 /* the buffers are sized for this */

static bool wants_alloc(const struct capture_options *options)
{
	return options->alloc;
}

static bool wants_leaks(const struct capture_options *options)
{
	return options->leaks;
}

static int plan_heap(struct capture_plan *plan, struct source_plan *own,
		     const struct capture_options *options,
		     const struct capture_setup *setup UNUSED, struct error *err UNUSED)
{
	const bool is_leaks = own == &plan->sources[SOURCE_LEAKS];
	struct settings *settings = &plan->settings;

	snprintf(own->type, sizeof(own->type), "%s", is_leaks ? "leaks" : "alloc");
	own->unit = "bytes";
	own->needs_every_call = settings->follows_blocks = is_leaks;
	if (is_leaks && options->alloc)
		return 0;
	own->is_probed = true;
	own->rate_hz = BURST_RATE_HZ;
	settings->heap_source = is_leaks ? SOURCE_LEAKS : SOURCE_ALLOC;
	settings->heap_sample_bytes = options->sample_bytes;
	settings->tail_bytes += sizeof(struct heap_block);
	settings->scratch_per_cpu++;
	settings->scratch_spares += SOURCE_SPARE_SLOTS;
	return 0;
}

static void size_maps(const struct source_context *context)
{
	if (!context->options->leaks)
		programs_size_map(context->programs, "heap_blocks", 1);
}

static int choose_sites(const struct source_context *context, struct uprobe_file *file)
{
	return allocators_choose_sites(file, context->options->leaks);
}

static const char *const no_programs[] = { NULL };
static const char *const uprobe_programs[] = { "kprof_heap_in", "kprof_heap_out", NULL };
static const char *const maps[] = { "heap_calls", "heap_strata", "heap_pacing", "heap_blocks",
				    NULL };

const struct source alloc_source = {
	.programs = no_programs,
	.uprobe_programs = uprobe_programs,
	.maps = maps,
	.is_wanted = wants_alloc,
	.plan = plan_heap,
	.size_maps = size_maps,
	.choose_sites = choose_sites,
};

const struct source leaks_source = {
	.programs = no_programs,
	.uprobe_programs = uprobe_programs,
	.maps = maps,
	.is_wanted = wants_leaks,
	.plan = plan_heap,
	.choose_sites = choose_sites,
};
