#include "store/clickhouse/upkeep/roller.h"

#include <inttypes.h>

#include "base/log.h"
#include "store/clickhouse/rollup_schema.h"
#include "store/clickhouse/upkeep/lease.h"
#include "store/clickhouse/upkeep/removal.h"
#include "store/clickhouse/upkeep/rollup_sums.h"

/* A round starts no job after this long, so that it renews its lease and serves other shards. */
#define ROUND_NS (20 * NS_PER_SEC)

/* A job ends at this many arrivals for each minute in its span, which bounds the server's memory.
 */
#define JOB_ARRIVALS 10000

/* So many raw rows, or a stale minute of this age, are a backlog. Less slows no query. */
#define BACKLOG_ARRIVALS 5000
#define BACKLOG_SECONDS 600

/* One round on one server. */
struct sweep {
	const struct sql_server *server;
	const char *suffix;
	struct upkeep_round *round;
	const struct hashmap *stale_before;
	struct hashmap stale; /* less those that have been rolled up since it was read */
	uint64_t now, deadline_ns;
	struct rollup_job job;
	uint64_t job_arrivals;
};

static void sweep_free(struct sweep *sweep)
{
	hashmap_free(&sweep->stale);
	vec_free(&sweep->job.windows);
}

static bool has_stale_part(const struct sweep *sweep, size_t level, struct window window)
{
	for (uint32_t offset = 0; level && offset < window.span; offset += window_spans[level - 1])
		if (hashmap_get(&sweep->stale,
				&(struct window){ window.start + offset, window_spans[level - 1] }))
			return true;
	return false;
}

/* More was rolled up than has arrived only in a day that is being removed. */
static bool is_due(const struct sweep *sweep, size_t level, struct window window,
		   const struct window_state *state)
{
	const struct window_state *before = hashmap_get(sweep->stale_before, &window);

	return (uint64_t)window.start + window.span <= sweep->now && before &&
	       before->arrived == state->arrived && state->arrived > state->rolled &&
	       !has_stale_part(sweep, level, window);
}

static int finish_job(struct sweep *sweep, struct error *err)
{
	struct rollup_job *job = &sweep->job;
	int ret = job->windows.len ? rollup_sums_write(sweep->server, sweep->suffix, job, err) : 0;

	if (ret)
		return ret;
	vec_for_each(due, &job->windows)
		hashmap_remove(&sweep->stale,
			       &(struct window){ due->start, window_spans[job->level] });
	sweep->round->done += job->windows.len;
	job->windows.len = sweep->job_arrivals = 0;
	return 0;
}

static int roll_level(struct sweep *sweep, uint32_t day_start, size_t level, struct error *err)
{
	uint32_t span = window_spans[level];
	int ret = 0;

	sweep->job.level = level;
	for (uint32_t end = WINDOW_DAY_SECONDS; !ret && end; end -= span) {
		struct window window = { day_start + end - span, span };
		const struct window_state *state = hashmap_get(&sweep->stale, &window);

		if (!state || !is_due(sweep, level, window, state))
			continue;
		if (monotonic_ns() > sweep->deadline_ns) {
			sweep->round->has_more = true;
			break;
		}
		sweep->job_arrivals += state->arrived;
		ret = vec_push(&sweep->job.windows,
			       (struct due_window){ window.start, state->arrived });
		if (!ret && sweep->job_arrivals >= (uint64_t)JOB_ARRIVALS * (span / 60))
			ret = finish_job(sweep, err);
	}
	return ret ?: finish_job(sweep, err);
}

/* The latest day comes first, as it is asked about most. */
static int roll_days(struct sweep *sweep, struct error *err)
{
	uint32_t today = (uint32_t)(MIN(sweep->now, WINDOW_TIME_END - 1) / WINDOW_DAY_SECONDS);
	int ret = 0;

	for (uint32_t day = today + 1; !ret && day--;) {
		struct window whole = { day * WINDOW_DAY_SECONDS, WINDOW_DAY_SECONDS };
		const struct window_state *state = hashmap_get(&sweep->stale, &whole);

		if (!state)
			continue;
		sweep->job.revision = state->arrived;
		for (size_t level = 0; !ret && level < WINDOW_LEVELS; level++)
			ret = roll_level(sweep, whole.start, level, err);
	}
	return ret;
}

bool roller_is_backlog(const struct hashmap *stale, uint64_t now)
{
	uint64_t arrivals = 0;

	hashmap_for_each(struct window_state, state, stale) {
		const struct window *window = hashmap_key(stale, state);

		if (window->span != window_spans[0])
			continue;
		if ((uint64_t)window->start + BACKLOG_SECONDS < now)
			return true;
		arrivals += state->arrived;
	}
	return arrivals >= BACKLOG_ARRIVALS;
}

static int roll(struct roller *roller, struct sweep *sweep, struct error *err)
{
	int ret = windows_read_stale(sweep->server, sweep->suffix, 0, WINDOW_TIME_END - 1,
				     &sweep->stale, err);

	sweep->round->has_backlog |= roller_is_backlog(&sweep->stale, sweep->now);
	ret = ret ?: roll_days(sweep, err);
	if (ret)
		return ret;
	sweep->round->has_more |= !roller->has_listed && sweep->stale.len;
	roller->has_listed = true;
	hashmap_free(&roller->stale);
	roller->stale = sweep->stale;
	sweep->stale = STALE_WINDOWS_INIT;
	return 0;
}

/* Replicas that are added to a cluster take it back to schema 1. */
static int refuse_replicas(struct roller *roller, const struct sql_server *server,
			   const struct schema *schema, struct error *err)
{
	uint64_t replicas = 1;
	int ret = *schema->cluster ? schema_count_replicas(server, schema->cluster, &replicas, err)
				   : 0;

	if (ret || replicas == 1)
		return ret;
	if (schema->has_rollups)
		ret = sql_run(server, NULL, err, "DROP TABLE IF EXISTS `%s`." SCHEMA_ROLLUP_MARKER,
			      server->database);
	roller->has_listed = false;
	return ret
		       ?: error_set(err, -ENOTSUP,
				    "the cluster %s has replicas, so it gets no rollups",
				    schema->cluster);
}

static int migrate(const struct sql_server *server, const struct schema *schema, struct error *err)
{
	int ret = rollup_schema_create(server, schema, err);

	if (!ret)
		log_info("the database %s on %s now has schema 2; rollups begin in %d s",
			 server->database, server->host, ROLLER_INSERT_SECONDS_MAX);
	return ret;
}

int roller_run(struct roller *roller, const struct sql_server *server, struct upkeep_round *round,
	       struct error *err)
{
	struct sweep sweep with_cleanup(sweep_free) = { server, .round = round,
							.stale_before = &roller->stale,
							.stale = STALE_WINDOWS_INIT };
	struct schema schema;
	uint64_t migrated = 0;
	bool is_ours = true;
	int ret;

	if (monotonic_ns() < roller->next_claim_ns)
		return 0;
	ret = schema_read(server, &schema, err) ?: refuse_replicas(roller, server, &schema, err);
	if (!ret && round->takes_turns)
		ret = lease_claim(server, &is_ours, err);
	if (!ret && !is_ours)
		log_debug("another agent rolls up the rows on %s", server->host);
	if (ret == -ENOTSUP || (!ret && !is_ours))
		roller->next_claim_ns = monotonic_ns() + lease_pause_ns();
	if (ret || !is_ours)
		return ret;
	ret = schema.has_rollups ? 0 : migrate(server, &schema, err);
	ret = ret ?: rollup_schema_read_date(server, &migrated, err);
	ret = ret ?: sql_read_number(server, &sweep.now, err, SQL_NOW);
	if (ret)
		return ret;
	/* An insert that began before the migration is not counted as an arrival when it ends. */
	if (sweep.now - migrated < ROLLER_INSERT_SECONDS_MAX) {
		round->has_more = true;
		return 0;
	}
	sweep.suffix = schema_local_suffix(&schema);
	sweep.deadline_ns = monotonic_ns() + ROUND_NS;
	return removal_follow_intervals(server, &schema, err) ?: roll(roller, &sweep, err);
}

void roller_free(struct roller *roller)
{
	hashmap_free(&roller->stale);
}
