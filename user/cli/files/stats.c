#include "cli/files/stats.h"

#include <math.h>

#include "base/clock.h"
#include "base/text/json.h"

#define RATIO_DIGITS 9

/* null if there is nothing to divide by. */
static void add_ratio(struct json_writer *json, const char *key, uint64_t amount, uint64_t per)
{
	json_real(json, key, per ? (double)amount / (double)per : NAN, RATIO_DIGITS);
}

int stats_print(const struct health *health, FILE *out)
{
	struct json_writer json with_cleanup(json_writer_free) = { 0 };

	if (json_writer_open(&json, out, JSON_INDENTED))
		return -ENOMEM;
	json_open_object(&json, NULL);
	json_count(&json, "samples", health->samples);
	json_count(&json, "lost", health->lost);
	json_count(&json, "taken", health->taken);
	json_count(&json, "thinned", health->thinned);
	json_count(&json, "complete_stacks", health->complete_stacks);
	json_count(&json, "kernel_only_stacks", health->kernel_only_stacks);
	json_count(&json, "frames", health->frames);
	json_count(&json, "named_frames", health->named_frames);
	json_count(&json, "copied_samples", health->copied_samples);
	json_count(&json, "walked_samples", health->walked_samples);
	add_ratio(&json, "sent_bytes_per_sample", health->sent_bytes,
		  health->samples - health->thinned);
	add_ratio(&json, "seconds", health->sampling_ns, NS_PER_SEC);
	add_ratio(&json, "target_cpu_seconds", health->target_cpu_ns,
		  health->target_cpu_ns ? NS_PER_SEC : 0);
	add_ratio(&json, "bpf_ns_per_sample", health->bpf_ns, health->bpf_timed_samples);
	add_ratio(&json, "bpf_seconds", health->bpf_ns, NS_PER_SEC);
	json_count(&json, "switches", health->switches);
	add_ratio(&json, "switch_seconds", health->switch_ns, NS_PER_SEC);
	json_count(&json, "probe_hits", health->probe_hits);
	add_ratio(&json, "probe_seconds", health->probe_ns, NS_PER_SEC);
	add_ratio(&json, "probe_delay_seconds", health->probe_delay_ns, NS_PER_SEC);
	add_ratio(&json, "probe_off_seconds", health->probe_off_ns, NS_PER_SEC);
	add_ratio(&json, "collector_cpu_seconds", health->collector_cpu_ns, NS_PER_SEC);
	json_count(&json, "peak_rss_bytes", health->peak_rss_bytes);
	json_open_object(&json, "causes");
	for (enum cause cause = CAUSE_NONE + 1; cause < CAUSE_COUNT; cause++)
		if (health->causes[cause])
			json_count(&json, cause_info(cause)->name, health->causes[cause]);
	json_close_object(&json);
	json_close_object(&json);
	return json_writer_finish(&json);
}
