#include "serve/hosts.h"

#include "base/clock.h"

#define LOOK_BACK_NS NS_PER_DAY
#define QUIET_INTERVALS 3
#define QUIET_MIN_NS (5 * NS_PER_SEC)
#define BATCH_ALLOWANCE_MAX_NS (600 * NS_PER_SEC)

static uint64_t lag_ns(const struct listed_host *host, uint64_t end_ns)
{
	return end_ns - MIN(host->last_ns, end_ns);
}

static int compare_lags(const void *a, const void *b)
{
	return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

/* Agents that push in batches are always behind, so a host is judged against the usual lag. */
static int find_allowance(const struct host_list *list, uint64_t end_ns, uint64_t *allowance_ns)
{
	VEC(uint64_t) lags auto_vec = { 0 };

	vec_for_each(host, &list->hosts)
		if (vec_push(&lags, lag_ns(host, end_ns)))
			return -ENOMEM;
	vec_sort(&lags, compare_lags);
	*allowance_ns =
		lags.len > 1 ? MIN(3 * lags.items[(lags.len - 1) / 2], BATCH_ALLOWANCE_MAX_NS) : 0;
	return 0;
}

static void put_host(struct inquiry *inquiry, const struct listed_host *host, bool is_quiet)
{
	struct json_writer *json = &inquiry->json;

	json_open_object(json, NULL);
	json_text(json, "name", host->name);
	inquiry_put_time(inquiry, "last", host->last_ns);
	json_flag(json, "is_quiet", is_quiet);
	json_count(json, "recordings", host->recordings);
	inquiry_put_time(inquiry, "recorded", host->health.sampling_ns);
	inquiry_put_time(inquiry, "agent_cpu", host->health.collector_cpu_ns);
	json_count(json, "agent_peak_rss", host->health.peak_rss_bytes);
	inquiry_put_health(inquiry, &host->health, NULL);
	json_close_object(json);
}

static bool has_host(const struct host_list *list, const char *name)
{
	uint32_t id;

	return strtab_find(&list->names, name, strlen(name), &id) && id < list->index_of.len &&
	       list->index_of.items[id];
}

int hosts_answer(struct inquiry *inquiry, struct error *err)
{
	struct host_list within with_cleanup(host_list_free) = { 0 };
	struct host_list earlier with_cleanup(host_list_free) = { 0 };
	struct store_query before = inquiry_limits(inquiry);
	uint64_t end_ns, allowance_ns;
	struct choice choice;
	int ret = inquiry_get_choice(inquiry, NULL, &choice, err);

	if (ret)
		return ret;
	end_ns = MIN(choice.query.until_ns, inquiry->now_ns);
	before.until_ns = choice.query.since_ns;
	before.since_ns = before.until_ns - MIN(before.until_ns, LOOK_BACK_NS);
	choice.query.label_count = 0;
	ret = store_hosts(inquiry->source->name, &choice.query, &within, err)
		      ?: store_hosts(inquiry->source->name, &before, &earlier, err)
		      ?: find_allowance(&within, end_ns, &allowance_ns);
	if (ret)
		return ret;
	json_open_object(&inquiry->json, NULL);
	json_open_array(&inquiry->json, "hosts");
	vec_for_each(host, &within.hosts) {
		const uint64_t interval_ns = host->health.sampling_ns / MAX(host->recordings, 1);

		put_host(inquiry, host,
			 lag_ns(host, end_ns) >
				 allowance_ns + MAX(QUIET_INTERVALS * interval_ns, QUIET_MIN_NS));
	}
	vec_for_each(host, &earlier.hosts)
		if (!has_host(&within, host->name))
			put_host(inquiry,
				 &(struct listed_host){ host->name, .last_ns = host->last_ns },
				 true);
	json_close_array(&inquiry->json);
	json_close_object(&inquiry->json);
	return 0;
}
