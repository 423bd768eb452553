#include "agent/metrics.h"

#include <fcntl.h>

#include "agent/agent.h"
#include "agent/own_memory.h"
#include "base/io/file.h"
#include "base/text/parse.h"
#include "base/text/text.h"

struct metric {
	const char *name; /* after "kprof_"; a counter's ends in "_total" */
	const char *help;
	double value;
};

static double seconds(uint64_t ns)
{
	return (double)ns / NS_PER_SEC;
}

static void write_heading(struct buf *out, const char *name, const char *help)
{
	buf_printf(out, "# HELP kprof_%s %s\n# TYPE kprof_%s %s\n", name, help, name,
		   ends_with(name, "_total") ? "counter" : "gauge");
}

/* `labels` is keys and values in turn, and then NULL. */
static void write_value(struct buf *out, const char *name, const char *const *labels, double value)
{
	buf_printf(out, "kprof_%s", name);
	for (size_t i = 0; labels && labels[i]; i += 2) {
		buf_printf(out, "%c%s=\"", i ? ',' : '{', labels[i]);
		for (const char *c = labels[i + 1]; *c; c++)
			buf_printf(out, *c == '"' || *c == '\\' ? "\\%c" : "%c", *c);
		buf_puts(out, labels[i + 2] ? "\"" : "\"}");
	}
	buf_printf(out, " %.16g\n", value);
}

static void write_plain(struct buf *out, const struct metric *metrics, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		write_heading(out, metrics[i].name, metrics[i].help);
		write_value(out, metrics[i].name, NULL, metrics[i].value);
	}
}

static void write_sampling(struct buf *out, const struct health *health)
{
	static const struct metric by_effect[] = {
		[EFFECT_LOST] = { "lost_samples_total", .help = "Samples lost, by cause." },
		[EFFECT_TRUNCATED] = { "truncated_stacks_total",
				       .help = "Samples whose stack is cut short, by cause." },
		[EFFECT_UNNAMED] = { "unnamed_frames_total",
				     .help = "Frames without a name, by cause." },
		[EFFECT_NOTE] = { "incidents_total", .help = "Other trouble, by cause." },
	};
	const struct metric metrics[] = {
		{ "samples_total", "Samples kept.", (double)health->samples },
		{ "thinned_samples_total", "Of those, samples that another's stack stands for.",
		  (double)health->thinned },
		{ "complete_stacks_total", "Samples whose stack is whole.",
		  (double)health->complete_stacks },
		{ "frames_total", "Frames, in every sample.", (double)health->frames },
		{ "named_frames_total", "Frames that have a name.", (double)health->named_frames },
	};

	write_plain(out, metrics, ARRAY_SIZE(metrics));
	for (size_t effect = 0; effect < ARRAY_SIZE(by_effect); effect++) {
		write_heading(out, by_effect[effect].name, by_effect[effect].help);
		for (enum cause cause = CAUSE_NONE + 1; cause < CAUSE_COUNT; cause++)
			if (cause_info(cause)->effect == effect)
				write_value(
					out, by_effect[effect].name,
					(const char *[]){ "cause", cause_info(cause)->name, NULL },
					(double)health->causes[cause]);
	}
}

static void write_store(struct buf *out, const struct agent_tally *tally,
			struct directory_stats stats)
{
	const struct metric metrics[] = {
		{ "store_written_recordings_total", "Recordings written to the store.",
		  (double)tally->stored },
		{ "store_failed_recordings_total", "Recordings that could not be written.",
		  (double)tally->unstored },
		{ "store_failed_samples_total", "Samples in recordings that could not be written.",
		  (double)tally->unstored_samples },
		{ "store_evicted_recordings_total",
		  "Recordings removed early because the disk was full.", (double)stats.evicted },
		{ "store_recordings", "Recordings in the store.", (double)stats.recordings },
		{ "store_bytes", "Disk space that they take.", (double)stats.size_bytes },
	};

	write_plain(out, metrics, ARRAY_SIZE(metrics));
}

static uint64_t open_descriptors(void)
{
	auto_closedir DIR *dir = opendir("/proc/self/fd");
	uint64_t count = 0;

	for (const struct dirent *file; dir && (file = readdir(dir));)
		count += file->d_name[0] != '.';
	return count;
}

static void write_cost(struct buf *out, const struct health *health)
{
	const struct metric metrics[] = {
		{ "cpu_seconds_total", "CPU time of the agent's process.",
		  seconds(clock_ns(CLOCK_PROCESS_CPUTIME_ID)) },
		{ "bpf_seconds_total", "Time in the BPF program, over the samples that were timed.",
		  seconds(health->bpf_ns) },
		{ "bpf_timed_samples_total", "Samples that were timed.",
		  (double)health->bpf_timed_samples },
		{ "resident_memory_bytes", "Resident memory of the agent's process.",
		  (double)own_memory_read().resident_bytes },
		{ "open_fds", "Open file descriptors.", (double)open_descriptors() },
	};

	write_plain(out, metrics, ARRAY_SIZE(metrics));
	write_heading(out, "build_info", "The agent's version.");
	write_value(out, "build_info", (const char *[]){ "version", KPROF_VERSION, NULL }, 1);
}

static void write_pushers(struct buf *out, const struct pusher_stats *stats, size_t count)
{
	static const struct {
		const char *name, *help;
		size_t offset;
		uint64_t divisor;
	} metrics[] = {
		{ "push_recordings_total", "Recordings that the target has taken.",
		  offsetof(struct pusher_stats, pushed), 1 },
		{ "push_bytes_total", "Bytes of the request bodies that it has taken.",
		  offsetof(struct pusher_stats, sent_bytes), 1 },
		{ "push_failures_total", "Attempts that failed and will be repeated.",
		  offsetof(struct pusher_stats, failures), 1 },
		{ "push_refused_samples_total", "Samples in the requests that it refused for good.",
		  offsetof(struct pusher_stats, refused_samples), 1 },
		{ "push_backlog_recordings", "Recordings that wait for the target.",
		  offsetof(struct pusher_stats, backlog), 1 },
		{ "push_lag_seconds", "Time since the start of the first recording that waits.",
		  offsetof(struct pusher_stats, lag_ns), NS_PER_SEC },
	};

	for (size_t i = 0; i < ARRAY_SIZE(metrics); i++) {
		write_heading(out, metrics[i].name, metrics[i].help);
		for (const struct pusher_stats *it = stats; it < stats + count; it++) {
			const uint64_t *value =
				(const void *)((const char *)it + metrics[i].offset);

			write_value(out, metrics[i].name,
				    (const char *[]){ "target", it->target, NULL },
				    (double)*value / (double)metrics[i].divisor);
		}
	}
}

static void write_drops(struct buf *out, const struct pusher_stats *stats, size_t count)
{
	static const char *const causes[DROP_COUNT] = {
		[DROP_EXPIRED] = "expired", [DROP_DAMAGED] = "damaged", [DROP_REFUSED] = "refused"
	};
	const char *name = "push_dropped_recordings_total";

	write_heading(out, name, "Recordings that will never reach the target, by cause.");
	for (const struct pusher_stats *it = stats; it < stats + count; it++)
		for (size_t i = 0; i < DROP_COUNT; i++)
			write_value(
				out, name,
				(const char *[]){ "target", it->target, "cause", causes[i], NULL },
				(double)it->dropped[i]);
}

void metrics_write(struct buf *out, const struct agent_tally *tally, struct directory *directory,
		   struct pusher *const *pushers, size_t pusher_count)
{
	struct pusher_stats stats[AGENT_TARGETS_MAX];

	write_sampling(out, &tally->health);
	write_store(out, tally, directory_get_stats(directory));
	write_cost(out, &tally->health);
	for (size_t i = 0; i < pusher_count; i++)
		stats[i] = pusher_get_stats(pushers[i]);
	if (pusher_count) {
		write_pushers(out, stats, pusher_count);
		write_drops(out, stats, pusher_count);
	}
}
