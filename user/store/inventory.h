/* What a source holds, to explain a query that matched nothing (profile/inventory.h). */
#pragma once

#include "profile/inventory.h"
#include "store/store.h"

/*
 * Adds the first and last starts, those nearest to the inventory's range, and the labels within
 * that range. `like` gives the deadline and `takes_folder`, or is NULL.
 */
int store_inventory(const char *source, const struct store_query *like, struct inventory *inventory,
		    struct error *err);
