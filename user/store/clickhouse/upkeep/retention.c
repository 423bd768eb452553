#include "store/clickhouse/upkeep/retention.h"

#include <inttypes.h>

#include "base/log.h"
#include "store/clickhouse/row_binary.h"
#include "store/clickhouse/upkeep/removal.h"

/* The longest --interval: a database that is being written to has no longer gap. */
#define USUAL_GAP_SECONDS 3600

/* Of two settings with the same revision, the one that keeps more wins. */
static bool overrules(struct retention_setting a, struct retention_setting b)
{
	return (COMPARE(a.revision, b.revision)
			?: COMPARE(a.keep_ns ?: UINT64_MAX, b.keep_ns ?: UINT64_MAX)) > 0;
}

static int read_setting(const struct sql_server *server, struct retention_setting *setting,
			struct error *err)
{
	auto_buf struct buf rows = { 0 };
	struct cursor row;
	bool exists;
	int ret = sql_has_table(server, "retention", &exists, err);

	*setting = (struct retention_setting){ 0 };
	if (ret || !exists)
		return ret;
	ret = sql_run(
		server, &rows, err,
		"SELECT revision, seconds FROM `%s`.retention "
		"ORDER BY revision DESC, seconds = 0 DESC, seconds DESC LIMIT 1 FORMAT RowBinary",
		server->database);
	if (ret || !rows.len)
		return ret;
	row = cursor_over(rows.data, rows.len);
	setting->revision = cursor_u64(&row);
	if (__builtin_mul_overflow(cursor_u64(&row), NS_PER_SEC, &setting->keep_ns))
		setting->keep_ns = 0;
	return row_status(&row, &rows, err);
}

static void log_change(const struct endpoint *endpoint, uint64_t old_keep_ns)
{
	const uint64_t keep_ns[] = { old_keep_ns, endpoint->retention.keep_ns };
	char texts[2][32] = { "off", "off" };

	for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
		if (keep_ns[i])
			snprintf(texts[i], sizeof(texts[i]), "%.6gd",
				 (double)keep_ns[i] / NS_PER_DAY);
	if (keep_ns[0] != keep_ns[1])
		log_warn("changing the retention of %s from %s to %s, for all of its agents",
			 endpoint->name, texts[0], texts[1]);
}

int retention_agree(const struct endpoint *endpoint, struct sql_server server, bool restate,
		    struct retention_setting *setting, struct error *err)
{
	const struct stated_retention *stated = &endpoint->retention;
	VEC(struct retention_setting) copies auto_vec = { 0 };
	int ret = vec_resize(&copies, endpoint->hosts.len);

	for (size_t i = 0; !ret && i < copies.len; i++) {
		server.host = endpoint->hosts.items[i];
		ret = read_setting(&server, &copies.items[i], err);
		if (!i || overrules(copies.items[i], *setting))
			*setting = copies.items[i];
	}
	if (!ret && stated->is_stated &&
	    (!setting->revision || (restate && setting->keep_ns != stated->keep_ns))) {
		log_change(endpoint, setting->keep_ns);
		*setting = (struct retention_setting){ setting->revision + 1, stated->keep_ns };
	}
	for (size_t i = 0; !ret && i < copies.len; i++) {
		server.host = endpoint->hosts.items[i];
		if (overrules(*setting, copies.items[i]))
			ret = schema_add_retention(&server, *setting, err);
	}
	return ret;
}

/* The latest interval's start from `from` until before `to`; 0 if there is none. All in seconds. */
static int find_latest_interval(const struct sql_server *server, uint64_t from, uint64_t to,
				uint64_t *start, struct error *err)
{
	return sql_read_number(server, start, err,
			       "SELECT toUInt64(max(time)) FROM `%s`.intervals WHERE time >= "
			       "toDateTime(%" PRIu64 ") AND time < toDateTime(%" PRIu64
			       ") FORMAT RowBinary",
			       server->database, from, to);
}

/*
 * A time that has surely been reached. The witness's date may itself be wrong, if its store was
 * begun under a wrong clock. So its age is counted from the database's latest interval before that
 * date: a gap between the two counts for nothing.
 */
static int find_proven_time(const struct sql_server *server, const struct time_witness *witness,
			    uint64_t *time_ns, struct error *err)
{
	uint64_t date = MIN(witness->date_ns / NS_PER_SEC, UINT32_MAX), latest = 0;
	int ret = find_latest_interval(server, date - MIN(date, USUAL_GAP_SECONDS), date, &latest,
				       err);

	if (!ret && !latest)
		ret = find_latest_interval(server, 0, date, &latest, err);
	*time_ns = (latest * NS_PER_SEC ?: witness->date_ns) + witness->age_ns;
	return ret;
}

int retention_expire(const struct sql_server *server, uint64_t keep_ns,
		     const struct time_witness *witness, struct error *err)
{
	uint64_t now_seconds, now_ns, proven_ns = 0;
	int ret = sql_read_number(server, &now_seconds, err, SQL_NOW)
			  ?: find_proven_time(server, witness, &proven_ns, err);

	if (ret)
		return ret;
	now_ns = MIN(now_seconds * NS_PER_SEC, proven_ns);
	return removal_run(server, (unsigned int)((now_ns - MIN(keep_ns, now_ns)) / NS_PER_DAY),
			   err);
}
