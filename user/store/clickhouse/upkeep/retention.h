/*
 * How long a database keeps its rows, and the removal of older ones.
 *
 * Retention belongs to the database, so that one agent's URL cannot shorten it by accident. It is
 * the row with the highest revision in the table `retention`. Revision 0 is written when the
 * database is made; an agent whose URL states another value adds the next revision. A
 * database without the table keeps everything.
 *
 * Each server of a cluster has its own copy of the table, and one may have missed a change. So all
 * are read before anything is removed, and those that are behind are brought up to date.
 */
#pragma once

#include "store/clickhouse/schema.h"

#define RETENTION_DEFAULT_NS (30 * NS_PER_DAY)

/*
 * Finds the setting that holds for all the servers of an endpoint, and writes it to those that lack
 * it. With `restate`, the endpoint's own value replaces one that an agent stated before; else it
 * replaces only a default. `server` gives all but the host.
 */
int retention_agree(const struct endpoint *endpoint, struct sql_server server, bool restate,
		    struct retention_setting *setting, struct error *err);

/*
 * Removes one server's share of the days that ended over `keep_ns` ago. The present is the earlier
 * of the server's clock and the time that `witness` proves, so a wrong clock on either machine, or
 * on both, removes nothing early.
 */
int retention_expire(const struct sql_server *server, uint64_t keep_ns,
		     const struct time_witness *witness, struct error *err);
