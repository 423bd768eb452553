/* What a store directory or a server holds, to explain a query that matched nothing. */
#pragma once

#include "base/error.h"
#include "profile/inventory.h"

/*
 * Adds the starts of all recordings, and the labels of those in the inventory's range. A directory
 * is read from its newest recording back, until `deadline_ns` by monotonic_ns() unless that is 0.
 */
int store_inventory(const char *source, uint64_t deadline_ns, struct inventory *inventory,
		    struct error *err);
