/* Resident growth. bpf/source/resident.h tells how it is measured. */
#include <stdio.h>

#include "capture/bpf/programs.h"
#include "capture/source/source.h"

#define DEFAULT_SAMPLE_BYTES (128 * KIB)
#define FAULT_BYTES_PER_SECOND (256 * MIB) /* on each CPU; buffers are sized for this */
#define RATE_MAX_HZ 10000
#define PARTS_PER_PROCESS 4

static bool is_wanted(const struct capture_options *options)
{
	return options->resident;
}

static int plan_resident(struct capture_plan *plan, struct source_plan *own,
			 const struct capture_options *options, const struct capture_setup *setup,
			 struct error *err UNUSED)
{
	struct settings *settings = &plan->settings;
	size_t programs = 0;

	snprintf(own->type, sizeof(own->type), "resident");
	own->unit = "bytes";
	settings->resident_period_bytes = options->sample_bytes ?: DEFAULT_SAMPLE_BYTES;
	settings->page_shift = (uint32_t)__builtin_ctz((unsigned int)getpagesize());
	own->rate_hz = MIN(FAULT_BYTES_PER_SECOND / settings->resident_period_bytes, RATE_MAX_HZ);
	own->table_entries = (settings->all ? 4096 : 1024) + 128 * settings->cpu_count;
	if (setup->threads_count_rss) {
		own->programs[programs++] = "kprof_rss_fault";
		own->sampler = (struct sampler){ .event = perf_event_kind_by_name("minor-faults"),
						 .second = perf_event_kind_by_name("major-faults"),
						 .periods = { 1, 1 } };
	}
	own->programs[programs] = "kprof_rss";
	settings->scratch_per_cpu++;
	settings->scratch_spares += SOURCE_SPARE_SLOTS;
	return 0;
}

static void size_maps(const struct source_context *context)
{
	const uint32_t processes = context->plan->sources[SOURCE_RESIDENT].table_entries;

	programs_size_map(context->programs, "rss_totals", processes);
	programs_size_map(context->programs, "rss_parts", PARTS_PER_PROCESS * processes);
}

static void stop(const struct source_context *context)
{
	programs_detach(context->programs, "kprof_rss");
}

/* The parts are found only by way of the totals. */
static void forget(const struct source_context *context)
{
	programs_clear_map(context->programs, "rss_totals");
}

const struct source resident_source = {
	.maps = (const char *const[]){ "rss_totals", "rss_parts", "cpu_offsets", NULL },
	.is_wanted = is_wanted,
	.plan = plan_resident,
	.size_maps = size_maps,
	.stop = stop,
	.forget = forget,
};
