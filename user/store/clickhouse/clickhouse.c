/* ClickHouse as a back end: which of its servers to talk to, and what to do when that one fails. */
#include "base/log.h"
#include "store/clickhouse/insert/batch.h"
#include "store/clickhouse/insert/resend.h"
#include "store/clickhouse/query/intervals.h"
#include "store/clickhouse/query/overview.h"
#include "store/clickhouse/query/query.h"
#include "store/clickhouse/upkeep/retention.h"
#include "store/clickhouse/upkeep/roller.h"

#define BATCH_BYTES_MAX (2 * MIB)
#define PUSH_TIMEOUT_SECONDS ROLLER_INSERT_SECONDS_MAX
#define QUERY_TIMEOUT_SECONDS 600

struct clickhouse {
	struct batch batch;
	const char *host; /* where rows go; NULL until its tables have been seen */
	bool may_resend;  /* no batch since the host was chosen has been wholly new to it */
	bool has_agreed;  /* on the retention, so the URL's value has been stated once */
	bool has_warned;  /* that the database has no retention */
	VEC(struct roller) rollers; /* one for each server, once there has been a round */
};

static struct sql_server server_at(const struct backend *backend, const char *host)
{
	return (struct sql_server){ .http = backend->http,
				    .host = host,
				    .database = sql_database_of(&backend->endpoint),
				    .timeout_seconds = PUSH_TIMEOUT_SECONDS };
}

static int clickhouse_open(struct backend *backend, struct error *err)
{
	const struct endpoint *endpoint = &backend->endpoint;
	struct clickhouse *state;

	if (!sql_is_plain_name(sql_database_of(endpoint), "_-") ||
	    !sql_is_plain_name(endpoint->cluster ?: "", "_-"))
		return error_set(err, -EINVAL,
				 "bad clickhouse:// URL: the names of its database and cluster can "
				 "only hold letters, digits, _ and -");
	if (endpoint->hosts.len > 1 && !endpoint->cluster)
		return error_set(
			err, -EINVAL,
			"bad clickhouse:// URL: several servers need cluster=NAME, or each "
			"would hold a part that the others cannot see");
	state = malloc(sizeof(*state));
	if (!state)
		return -ENOMEM;
	*state = (struct clickhouse){ .batch = BATCH_INIT };
	backend->state = state;
	return 0;
}

static void clickhouse_close(struct backend *backend)
{
	struct clickhouse *state = backend->state;

	batch_free(&state->batch);
	vec_for_each(roller, &state->rollers)
		roller_free(roller);
	vec_free(&state->rollers);
	free(state);
}

static int clickhouse_add(struct backend *backend, struct delivery *delivery,
			  struct error *err UNUSED)
{
	struct clickhouse *state = backend->state;
	int ret = batch_add(&state->batch, delivery->entry, delivery->profile);

	if (ret)
		batch_free(&state->batch);
	delivery->batch_full = batch_size_bytes(&state->batch) >= BATCH_BYTES_MAX;
	return ret;
}

/*
 * Makes the tables on each server that answers, and picks one of those at random to write through.
 * ON CLUSTER would make them in one statement, but needs ZooKeeper.
 */
static int choose_host(struct backend *backend, struct error *err)
{
	const struct endpoint *endpoint = &backend->endpoint;
	struct clickhouse *state = backend->state;
	uint64_t now_ns = realtime_ns(), first = hash_bytes(&now_ns, sizeof(now_ns)) >> 1;
	struct retention_setting first_retention = { 0, endpoint->retention.is_stated
								? endpoint->retention.keep_ns
								: RETENTION_DEFAULT_NS };
	int ret = 0;

	for (size_t i = 0; i < endpoint->hosts.len && ret != -ECANCELED; i++) {
		const char *host = endpoint->hosts.items[(first + i) % endpoint->hosts.len];
		struct sql_server server = server_at(backend, host);

		ret = schema_create(&server, endpoint->cluster, first_retention, err);
		if (ret)
			log_debug("%s", error_text(err, ret));
		else
			state->host = state->host ?: host;
	}
	state->may_resend = endpoint->cluster != NULL;
	return state->host ? 0 : ret;
}

/* The URL's value is stated once for each start, so agents that disagree do not take turns. */
static int agree_on_retention(struct backend *backend, struct retention_setting *setting,
			      struct error *err)
{
	struct clickhouse *state = backend->state;
	int ret = retention_agree(&backend->endpoint, server_at(backend, NULL), !state->has_agreed,
				  setting, err);

	state->has_agreed |= !ret;
	return ret;
}

/*
 * A stated retention is written before any rows, which another agent would else remove by the old
 * one. Rows do not wait for it, though: clickhouse_expire() tries again, and reports a failure.
 */
static int prepare(struct backend *backend, struct error *err)
{
	struct retention_setting setting;
	int ret = choose_host(backend, err);

	if (!ret && backend->endpoint.retention.is_stated)
		agree_on_retention(backend, &setting, NULL);
	return ret;
}

static int clickhouse_flush(struct backend *backend, struct error *err)
{
	struct clickhouse *state = backend->state;
	int ret = state->host ? 0 : prepare(backend, err);
	struct sql_server server = server_at(backend, state->host);

	if (!ret && state->may_resend)
		state->may_resend =
			resend_leave_out(&server, backend->endpoint.cluster, &state->batch);
	for (enum table_id table = 0; !ret && table < TABLE_COUNT; table++)
		if (state->batch.rows[table].len)
			ret = schema_insert(&server, table, &state->batch.rows[table], err);
	batch_drop_rows(&state->batch);
	/* The server may come back empty, so its tables and stacks must be sent again. */
	if (ret) {
		batch_free(&state->batch);
		state->host = NULL;
	}
	return ret;
}

static int clickhouse_expire(struct backend *backend, const struct time_witness *witness,
			     struct error *err)
{
	struct clickhouse *state = backend->state;
	struct retention_setting setting = { 0 };
	int ret = agree_on_retention(backend, &setting, err);

	if (!ret && !setting.revision && !setting.keep_ns && !state->has_warned) {
		log_warn(
			"%s has no retention, so nothing is removed from it: add retention=30d, or "
			"retention=off, to one agent's URL",
			backend->endpoint.name);
		state->has_warned = true;
	}
	if (ret || !setting.keep_ns)
		return ret;
	vec_for_each(host, &backend->endpoint.hosts) {
		struct sql_server server = server_at(backend, *host);

		ret = retention_expire(&server, setting.keep_ns, witness, err) ?: ret;
	}
	return ret;
}

static int clickhouse_keep_up(struct backend *backend, struct upkeep_round *round,
			      struct error *err)
{
	struct clickhouse *state = backend->state;
	int ret = 0;

	for (size_t i = 0; i < backend->endpoint.hosts.len && ret != -ECANCELED; i++) {
		struct sql_server server = server_at(backend, backend->endpoint.hosts.items[i]);

		if (i == state->rollers.len && vec_push(&state->rollers, ROLLER_INIT))
			return -ENOMEM;
		server.timeout_seconds = QUERY_TIMEOUT_SECONDS;
		ret = roller_run(&state->rollers.items[i], &server, round, err) ?: ret;
	}
	return ret;
}

static int answer_profile(const struct sql_server *server, const struct question *question,
			  struct error *err)
{
	return query_run(server, question->query, question->profile, err);
}

/* Any server of a cluster answers for all, so the first that can be reached is asked. */
static int clickhouse_answer(struct backend *backend, const struct question *question,
			     struct error *err)
{
	static __typeof__(answer_profile) *const answers[] = {
		[QUESTION_PROFILE] = answer_profile, [QUESTION_SERIES] = overview_series,
		[QUESTION_LABELS] = overview_labels, [QUESTION_SPAN] = intervals_span,
		[QUESTION_HOSTS] = intervals_hosts,
	};
	int ret = -ECOMM;

	for (size_t i = 0; ret == -ECOMM && i < backend->endpoint.hosts.len; i++) {
		struct sql_server server = server_at(backend, backend->endpoint.hosts.items[i]);
		struct schema schema;

		server.timeout_seconds = QUERY_TIMEOUT_SECONDS;
		server.query = question->query;
		ret = schema_read(&server, &schema, err);
		server.has_rollups = schema.has_rollups;
		ret = ret ?: answers[question->kind](&server, question, err);
	}
	return ret;
}

const struct backend_type clickhouse_backend = {
	.kind = {
		.scheme = "clickhouse",
		.http_port = 8123,
		.https_port = 8443,
		.password_variable = "KPROF_CLICKHOUSE_PASSWORD",
		.token_variable = "KPROF_CLICKHOUSE_TOKEN",
		.several_hosts = true,
		.parameters = (const char *const[]){ "cluster", "retention", "batch", NULL },
	},
	.sends_content = true,
	.open = clickhouse_open,
	.close = clickhouse_close,
	.add = clickhouse_add,
	.flush = clickhouse_flush,
	.expire = clickhouse_expire,
	.keep_up = clickhouse_keep_up,
	.answer = clickhouse_answer,
};
