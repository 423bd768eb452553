#include "cli/terminal/summary.h"

#include "advice/advice.h"
#include "base/clock.h"
#include "base/io/file.h"
#include "base/log.h"
#include "base/text/text.h"
#include "capture/perf/event.h"
#include "cli/terminal/figure.h"
#include "profile/frames/parked.h"
#include "profile/view/unnamed.h"

#define WARNINGS_MAX 3
/* Below this share of the samples a cause is no warning, and only the largest is mentioned. */
#define WARNING_PERCENT 1
/* Less time than this many periods of the clock may give no sample by chance. */
#define BRIEF_PERIODS 10

struct summary {
	const struct profile *profile;
	const struct health *health;
	const struct view_options *view;
	const struct capture_options *capture;
};

struct finding {
	enum cause cause;
	uint64_t samples; /* that it touched */
};

/* " in libfoo.so, bar" */
static void add_files(const struct profile *profile, enum cause cause, struct buf *text)
{
	const struct profile_mapping *files[ADVICE_FILES_MAX + 1];
	size_t count = unnamed_files(profile, cause, files, ARRAY_SIZE(files));

	for (size_t i = 0; i < count; i++)
		buf_printf(text, "%s%s", i ? ", " : " in ",
			   i == ADVICE_FILES_MAX
				   ? "..."
				   : path_base(profile_string(profile, files[i]->path)));
}

static void print_finding(const struct summary *summary, const struct finding *finding,
			  enum log_level level)
{
	static const char *const effects[] = {
		[EFFECT_LOST] = "were lost",
		[EFFECT_TRUNCATED] = "have a cut stack",
		[EFFECT_UNNAMED] = "have unnamed frames",
	};
	const struct cause_info *info = cause_info(finding->cause);
	const struct health *health = summary->health;
	uint64_t whole = health->samples + (info->effect == EFFECT_LOST ? health->lost : 0);
	const struct advice advice = advice_for(summary->profile, finding->cause);
	struct buf files auto_buf = { 0 };

	if (info->effect == EFFECT_UNNAMED) {
		/* Samples of blocks that were freed are not in the profile. */
		if (summary->capture && summary->capture->leaks)
			whole = (uint64_t)summary->profile->total_count;
		add_files(summary->profile, finding->cause, &files);
	}
	log_line(level, "%s of samples %s%s: %s.%s%s", figure_share(finding->samples, whole).text,
		 effects[info->effect], buf_str(&files), info->description,
		 advice.text[0] ? " Fix: " : "", advice.text);
}

static int compare_findings(const void *a, const void *b)
{
	const struct finding *x = a, *y = b;

	return x->samples != y->samples ? COMPARE(y->samples, x->samples)
					: COMPARE(x->cause, y->cause);
}

static uint64_t samples_touched(const struct summary *summary, enum cause cause)
{
	uint64_t count = summary->health->causes[cause];

	switch (cause_info(cause)->effect) {
	case EFFECT_LOST:
		return count;
	case EFFECT_TRUNCATED:
		return summary->view->kernel_only ? 0 : count;
	case EFFECT_UNNAMED:
		return count ? unnamed_samples(summary->profile, cause, summary->view) : 0;
	default:
		return 0;
	}
}

static void print_findings(const struct summary *summary)
{
	struct finding findings[CAUSE_COUNT] = { 0 };

	for (enum cause cause = CAUSE_NONE + 1; cause < CAUSE_COUNT; cause++)
		findings[cause] = (struct finding){ cause, samples_touched(summary, cause) };
	qsort(findings, CAUSE_COUNT, sizeof(findings[0]), compare_findings);
	for (size_t i = 0; findings[i].samples; i++) {
		bool is_large =
			findings[i].samples * 100 >= summary->health->samples * WARNING_PERCENT;
		bool is_loss = cause_info(findings[i].cause)->effect == EFFECT_LOST;
		enum log_level level = i ? LOG_LEVEL_DEBUG : LOG_LEVEL_INFO;

		if (is_large && (is_loss || (i < WARNINGS_MAX && log_enabled(LOG_LEVEL_INFO))))
			level = LOG_LEVEL_WARN;
		print_finding(summary, &findings[i], level);
	}
}

/* Whether a note changes how the profile is to be read, so that it is told even with no advice. */
static bool is_caveat(const struct health *health, enum cause cause)
{
	return cause == CAUSE_WAIT_NOT_TIMED || cause == CAUSE_WAKER_UNKNOWN ||
	       cause == CAUSE_CALL_NOT_TIMED || cause == CAUSE_HITS_THINNED ||
	       cause == CAUSE_THROTTLED || cause == CAUSE_SHORTFALL ||
	       cause == CAUSE_HOST_SHORTFALL || cause == CAUSE_BAD_DWARF ||
	       cause == CAUSE_PROBE_LATE || cause == CAUSE_UNMAP_LOST ||
	       cause == CAUSE_BRIEF_THREADS || cause == CAUSE_INTERP_NEEDS_BPF ||
	       cause == CAUSE_NO_SPLIT_DWARF || health_has_subject(health, cause);
}

static void print_notes(const struct profile *profile)
{
	const struct health *health = &profile->health;

	for (enum cause cause = CAUSE_NONE + 1; cause < CAUSE_COUNT; cause++) {
		const struct cause_info *info = cause_info(cause);
		struct advice advice;

		if (info->effect != EFFECT_NOTE || !health->causes[cause])
			continue;
		advice = advice_for(profile, cause);
		log_line(advice.text[0] || is_caveat(health, cause) ? LOG_LEVEL_INFO
								    : LOG_LEVEL_DEBUG,
			 "Note: %s (%s).%s%s", health_describe(health, cause).text,
			 figure_count(health->causes[cause]).text, advice.text[0] ? " Fix: " : "",
			 advice.text);
	}
}

/* Whether the samples should add up to the target's CPU time. */
static bool follows_cpu_time(const struct summary *summary)
{
	const struct capture_options *capture = summary->capture;

	return capture && capture->mode == CAPTURE_CPU && !capture->target.cpus.len &&
	       !capture->target.idle;
}

static void print_totals(const struct summary *summary)
{
	const struct health *health = summary->health;
	char expected[128] = "";

	if (follows_cpu_time(summary) && health->target_cpu_ns &&
	    profile_source_count(summary->profile) == 1) {
		const struct capture_options *capture = summary->capture;
		double period_ns = capture->period ? (double)capture->period
						   : 1e9 / (double)capture->frequency_hz;

		snprintf(expected, sizeof(expected), " (%s of CPU time predicts %s)",
			 figure_time(health->target_cpu_ns).text,
			 figure_count((uint64_t)((double)health->target_cpu_ns / period_ns + 0.5))
				 .text);
	}
	log_info("%s sample%s in %s%s, %s lost.", figure_count(health->samples).text,
		 health->samples == 1 ? "" : "s", figure_time(health->sampling_ns).text, expected,
		 health->lost ? figure_count(health->lost).text : "none");
	log_info("%s of stacks whole, %s of frames named. kprof used %s of CPU and %.0f MB.",
		 figure_share(health->complete_stacks, health->samples).text,
		 figure_share(health->named_frames, health->frames).text,
		 figure_time(health->collector_cpu_ns + health->bpf_ns + health->switch_ns).text,
		 (double)health->peak_rss_bytes / 1e6);
	log_debug(
		"Stacks: %s copied, %s walked in BPF, %s with no user part; %s bytes sent a "
		"sample.",
		figure_count(health->copied_samples).text,
		figure_count(health->walked_samples).text,
		figure_count(health->kernel_only_stacks).text,
		figure_count(health->sent_bytes / MAX(health->samples - health->thinned, 1)).text);
}

/* "4.1 s", "12.0 MiB" or "1,200 hits". */
static void add_source_total(const struct profile *profile, uint32_t index, struct buf *text)
{
	const char *unit = profile_string(profile, profile->meta.sources[index].unit);
	const enum total_kind kind = health_total_kind(
		&profile->health, profile_string(profile, profile->meta.sources[index].type));
	uint64_t total = 0;

	if (kind != TOTAL_MEASURED)
		buf_puts(text, kind == TOTAL_UNKNOWN ? "unknown" : "about ");
	if (kind == TOTAL_UNKNOWN)
		return;
	vec_for_each(sample, &profile->samples)
		total += sample->source == index ? (uint64_t)sample->weight : 0;
	if (!strcmp(unit, "nanoseconds"))
		buf_puts(text, figure_time(total).text);
	else if (!strcmp(unit, "bytes"))
		buf_printf(text, "%.1f MiB", (double)total / MIB);
	else if (!strcmp(unit, UNIT_COUNT))
		buf_puts(text, figure_count(total).text);
	else
		buf_printf(text, "%s %s", figure_count(total).text, unit);
}

/* The number of samples says it all only where they are of time. */
static void print_sources(const struct summary *summary)
{
	const struct profile *profile = summary->profile;
	const uint32_t count = profile_source_count(profile);
	struct buf text auto_buf = { 0 };

	if (count == 1 && (!summary->capture || summary->capture->mode != CAPTURE_NO_TIME))
		return;
	for (uint32_t i = 0; i < count; i++) {
		buf_printf(&text, "%s%s ", i ? ", " : "",
			   profile_string(profile, profile->meta.sources[i].type));
		add_source_total(profile, i, &text);
	}
	log_info("In all: %s.", buf_str(&text));
}

static void print_budget(const struct health *health)
{
	if (health->thinned)
		log_info("%s samples were thinned, to spare the CPUs: %s stacks were walked, and "
			 "stand "
			 "for all.",
			 figure_count(health->thinned).text,
			 figure_count(health->samples - health->thinned).text);
	if (health->switches)
		log_info("Timing %s context switches took about %s of CPU.",
			 figure_count(health->switches).text, figure_time(health->switch_ns).text);
}

static void print_probes(const struct health *health)
{
	const uint64_t delay_ns = MIN(health->probe_delay_ns, health->sampling_ns);

	if (health->probe_hits)
		log_info("Probes were hit %s times, took about %s of the target's CPU, and slowed "
			 "it by about %.1f%%.",
			 figure_count(health->probe_hits).text, figure_time(health->probe_ns).text,
			 100.0 * (double)delay_ns / (double)MAX(health->sampling_ns - delay_ns, 1));
	if (health->probe_off_ns)
		log_info("To keep within --max-overhead they were off for %s of the time, so their "
			 "totals are estimates.",
			 figure_share(MIN(health->probe_off_ns, health->sampling_ns),
				      health->sampling_ns)
				 .text);
}

/* Of a clock. */
static uint64_t clock_period_ns(const struct capture_options *capture)
{
	return capture->period ?: NS_PER_SEC / capture->frequency_hz;
}

static const char *why_no_samples(const struct summary *summary)
{
	const struct capture_options *capture = summary->capture;
	const struct health *health = summary->health;

	if (summary->health->causes[CAUSE_SHORTFALL])
		return cause_info(CAUSE_SHORTFALL)->description;
	if (health->causes[CAUSE_KERNEL_UNSEEN])
		return "none fell in the target's own code";
	if (!capture)
		return "the target may have been idle";
	if (capture->target.name)
		return "no process of that name ran, since there was none or all were idle";
	if (capture->mode == CAPTURE_OFF_CPU)
		return "the target never waited";
	if (capture->mode == CAPTURE_NO_TIME && (capture->alloc || capture->leaks))
		return "no allocation was seen";
	if (capture->mode == CAPTURE_WALL)
		return "the run was too brief";
	if (capture->mode == CAPTURE_NO_TIME && capture->slower_than_ns)
		return "no call that ended was that slow";
	if (capture->mode == CAPTURE_NO_TIME && !capture->probe_count &&
	    perf_event_kind_by_name(capture->event)->is_clock)
		return "the target's memory hardly grew";
	if (capture->mode == CAPTURE_NO_TIME)
		return capture->event_period > 1 ? "the event was too rare; lower -c"
						 : "the event never occurred";
	if (health->sampling_ns / BRIEF_PERIODS < clock_period_ns(capture))
		return "the run was too brief; record a longer run, or sample more often";
	if (capture->target.cpus.len)
		return "the target did not run on those CPUs; for the others, leave out -C";
	return "the target was idle; to see where it waits, add --wall";
}

static void print_waiting(const struct summary *summary)
{
	const struct health *health = summary->health;

	if (follows_cpu_time(summary) && !summary->capture->target.all && health->target_cpu_ns &&
	    health->sampling_ns > 100 * NS_PER_MS &&
	    health->target_cpu_ns < health->sampling_ns / 2)
		log_info("The target ran for %s of the time, and was blocked or waiting for a CPU "
			 "in the rest. To see where, add --wall.",
			 figure_share(health->target_cpu_ns, health->sampling_ns).text);
}

static void print_parked(const struct profile *profile)
{
	const char *kinds[PARKED_KINDS_MAX];
	const size_t count = parked_find(profile, kinds);

	for (size_t i = 0; i < count; i++)
		log_info("Note: these are the waits of threads; %s cannot be seen.", kinds[i]);
}

void summary_print(const struct profile *profile, const struct view_options *view,
		   const struct capture_options *capture)
{
	const struct summary summary = { profile, &profile->health, view, capture };

	/* A wait is one sample, which counts where it was walked. The wait may outlast --last. */
	if (!profile->health.samples && !profile->health.lost && profile->total_weight) {
		log_info("No new samples in %s: all of this profile began earlier.",
			 figure_time(profile->health.sampling_ns).text);
		print_parked(profile);
		return;
	}
	if (!profile->health.samples && !profile->health.lost) {
		log_info("No samples in %s: %s.", figure_time(profile->health.sampling_ns).text,
			 why_no_samples(&summary));
		if ((capture && capture->mode == CAPTURE_NO_TIME) ||
		    profile->health.causes[CAUSE_KERNEL_UNSEEN])
			print_notes(profile);
		return;
	}
	print_totals(&summary);
	print_sources(&summary);
	print_budget(&profile->health);
	print_probes(&profile->health);
	if (profile->timeline.is_thinned)
		log_info("The timeline is thinned to %s events, so a part of it is an estimate. "
			 "The totals are exact.",
			 figure_count(profile->timeline.events.len).text);
	print_waiting(&summary);
	print_findings(&summary);
	print_notes(profile);
	print_parked(profile);
}
