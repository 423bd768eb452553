#include "store/clickhouse/upkeep/lease.h"

#include <inttypes.h>
#include <sys/utsname.h>
#include <xxhash.h>

#define LEASE_SECONDS 300
#define RENEW_SECONDS 60
#define PAUSE_MAX_NS (1200 * NS_PER_SEC)

/* Never 0. */
static uint64_t own_holder(void)
{
	struct utsname host = { 0 };

	uname(&host);
	return XXH3_64bits(host.nodename, strlen(host.nodename)) | 1;
}

/* The winner among the claims that are younger than `seconds`, or 0. */
static int find_holder(const struct sql_server *server, int seconds, uint64_t *holder,
		       struct error *err)
{
	return sql_read_number(server, holder, err,
			       "SELECT min(holder) FROM `%s`.leases WHERE time > now() - %d "
			       "AND time < now() + %d FORMAT RowBinary",
			       server->database, seconds, seconds);
}

static int write_claim(const struct sql_server *server, uint64_t holder, struct error *err)
{
	return sql_run(server, NULL, err, "INSERT INTO `%s`.leases SELECT %" PRIu64 ", now()",
		       server->database, holder);
}

int lease_claim(const struct sql_server *server, bool *is_ours, struct error *err)
{
	uint64_t self = own_holder(), holder = 0, renewed = 0;
	bool exists;
	int ret = sql_has_table(server, "leases", &exists, err);

	if (!ret && !exists)
		ret = sql_run(
			server, NULL, err,
			"CREATE TABLE IF NOT EXISTS `%s`.leases (holder UInt64, time DateTime) "
			"ENGINE = ReplacingMergeTree() ORDER BY holder",
			server->database);
	ret = ret ?: find_holder(server, LEASE_SECONDS, &holder, err);
	if (!ret && holder == self)
		ret = find_holder(server, RENEW_SECONDS, &renewed, err);
	if (!ret && (!holder || (holder == self && renewed != self)))
		ret = write_claim(server, self, err)
			      ?: find_holder(server, LEASE_SECONDS, &holder, err);
	*is_ours = holder == self;
	return ret;
}

uint64_t lease_pause_ns(void)
{
	uint64_t seed[] = { realtime_ns(), own_holder() };

	return hash_bytes(seed, sizeof(seed)) % PAUSE_MAX_NS;
}
