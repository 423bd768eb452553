/*
 * The questions that a chart and its filters put to ClickHouse: series and labels. The server adds
 * up and cuts, so an answer's size follows the question's limits, not the fleet's size.
 */
#pragma once

#include "store/clickhouse/sql.h"

int overview_series(const struct sql_server *server, const struct question *question,
		    struct error *err);
int overview_labels(const struct sql_server *server, const struct question *question,
		    struct error *err);
