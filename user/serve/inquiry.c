#include "serve/inquiry.h"

#include "advice/advice.h"
#include "base/clock.h"
#include "store/inventory.h"

#define TIME_DIGITS 13 /* milliseconds, in a date of this century */

struct store_query inquiry_limits(const struct inquiry *inquiry)
{
	return (struct store_query){ .needs_no_addresses = true,
				     .takes_folder = inquiry->source->may_be_folder,
				     .deadline_ns = inquiry->deadline_ns,
				     .asker_fd = inquiry->client_fd,
				     .max_stacks = inquiry->source->max_stacks };
}

int inquiry_get_choice(const struct inquiry *inquiry, const char *side, struct choice *choice,
		       struct error *err)
{
	choice->query = inquiry_limits(inquiry);
	return parameters_get_choice(inquiry->parameters, side, inquiry->now_ns, choice, err);
}

void inquiry_explain(const struct inquiry *inquiry, const struct store_query *query,
		     struct buf *text)
{
	struct inventory inventory with_cleanup(inventory_free) = { query->since_ns,
								    .until_ns = query->until_ns };

	if (store_inventory(inquiry->source->name, query, &inventory, NULL))
		buf_puts(text, "no samples match");
	else if (!inventory.first_ns)
		buf_puts(text, "there are no recordings yet");
	else
		inventory_explain(&inventory, query->labels, query->label_count, text);
}

void inquiry_explain_key(const struct inquiry *inquiry, const struct store_query *query,
			 const char *key, struct buf *text)
{
	struct inventory inventory with_cleanup(inventory_free) = { query->since_ns,
								    .until_ns = query->until_ns };

	if (!store_inventory(inquiry->source->name, query, &inventory, NULL))
		inventory_lacks_key(&inventory, key, text);
}

void inquiry_put_time(struct inquiry *inquiry, const char *key, uint64_t time_ns)
{
	const uint64_t time_ms = time_ns / NS_PER_MS;

	json_real(&inquiry->json, key, (double)time_ms / 1000, TIME_DIGITS);
}

void inquiry_put_health(struct inquiry *inquiry, const struct health *health,
			const struct profile *profile)
{
	struct json_writer *json = &inquiry->json;

	json_count(json, "samples", health->samples);
	json_count(json, "lost", health->lost);
	json_count(json, "complete_stacks", health->complete_stacks);
	json_count(json, "frames", health->frames);
	json_count(json, "named_frames", health->named_frames);
	json_open_array(json, "causes");
	for (enum cause cause = CAUSE_NONE + 1; cause < CAUSE_COUNT; cause++) {
		if (!health->causes[cause])
			continue;
		json_open_object(json, NULL);
		json_text(json, "name", cause_info(cause)->name);
		json_text(json, "effect", cause_effect_name(cause_info(cause)->effect));
		json_count(json, "count", health->causes[cause]);
		json_text(json, "description", health_describe(health, cause).text);
		if (profile)
			json_text(json, "fix", advice_for(profile, cause).text);
		json_close_object(json);
	}
	json_close_array(json);
}
