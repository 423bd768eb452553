/* What the tables hold: see store/inventory.h. */
#pragma once

#include "profile/inventory.h"
#include "store/clickhouse/sql.h"

int inventory_ask_server(const struct sql_server *server, struct inventory *inventory,
			 struct error *err);
