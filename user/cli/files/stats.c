#include "cli/files/stats.h"

#include <inttypes.h>

#include "base/clock.h"

static void print_count(FILE *out, const char *key, uint64_t count)
{
	fprintf(out, "  \"%s\": %" PRIu64 ",\n", key, count);
}

/* null if there is nothing to divide by. */
static void print_ratio(FILE *out, const char *key, uint64_t amount, uint64_t per)
{
	if (per)
		fprintf(out, "  \"%s\": %.9g,\n", key, (double)amount / (double)per);
	else
		fprintf(out, "  \"%s\": null,\n", key);
}

void stats_print(const struct health *health, FILE *out)
{
	bool any = false;

	fputs("{\n", out);
	print_count(out, "samples", health->samples);
	print_count(out, "lost", health->lost);
	print_count(out, "taken", health->taken);
	print_count(out, "thinned", health->thinned);
	print_count(out, "complete_stacks", health->complete_stacks);
	print_count(out, "kernel_only_stacks", health->kernel_only_stacks);
	print_count(out, "frames", health->frames);
	print_count(out, "named_frames", health->named_frames);
	print_count(out, "copied_samples", health->copied_samples);
	print_count(out, "walked_samples", health->walked_samples);
	print_ratio(out, "sent_bytes_per_sample", health->sent_bytes,
		    health->samples - health->thinned);
	print_ratio(out, "seconds", health->sampling_ns, NS_PER_SEC);
	print_ratio(out, "target_cpu_seconds", health->target_cpu_ns,
		    health->target_cpu_ns ? NS_PER_SEC : 0);
	print_ratio(out, "bpf_ns_per_sample", health->bpf_ns, health->bpf_timed_samples);
	print_ratio(out, "bpf_seconds", health->bpf_ns, NS_PER_SEC);
	print_count(out, "switches", health->switches);
	print_ratio(out, "switch_seconds", health->switch_ns, NS_PER_SEC);
	print_ratio(out, "collector_cpu_seconds", health->collector_cpu_ns, NS_PER_SEC);
	print_count(out, "peak_rss_bytes", health->peak_rss_bytes);
	fputs("  \"causes\": {", out);
	for (enum cause cause = CAUSE_NONE + 1; cause < CAUSE_COUNT; cause++)
		if (health->causes[cause]) {
			fprintf(out, "%s\n    \"%s\": %" PRIu64, any ? "," : "",
				cause_info(cause)->name, health->causes[cause]);
			any = true;
		}
	fputs(any ? "\n  }\n}\n" : "}\n}\n", out);
}
