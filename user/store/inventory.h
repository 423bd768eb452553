/* What a source holds, to explain a query that matched nothing (profile/inventory.h). */
#pragma once

#include "base/error.h"
#include "profile/inventory.h"

/*
 * Adds the first and last starts, those nearest to the inventory's range, and the labels within
 * that range. `deadline_ns` is as in a query.
 */
int store_inventory(const char *source, uint64_t deadline_ns, struct inventory *inventory,
		    struct error *err);
