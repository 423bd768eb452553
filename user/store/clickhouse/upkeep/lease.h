/*
 * Picks one of a server's agents to roll up its rows. An agent claims the lease by a row in the
 * table `leases` if nobody has a fresh one, and renews it as it works. Of several fresh claims the
 * lowest holder wins. Holders are hashes of host names, so a restarted agent goes on at once.
 */
#pragma once

#include "store/clickhouse/sql.h"

int lease_claim(const struct sql_server *server, bool *is_ours, struct error *err);

/* How long to wait before claiming again. It is random, so that a fleet's claims are spread. */
uint64_t lease_pause_ns(void);
