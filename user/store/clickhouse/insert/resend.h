/*
 * Keeps a cluster from counting a recording twice. A row that is sent again replaces itself only on
 * the same shard, and a host's shard can change when one is added. So after a start or a failure,
 * an agent asks which recordings of its batch the cluster has, until it meets a batch with none.
 */
#pragma once

#include "store/clickhouse/insert/batch.h"

/*
 * Takes those out of the batch, and tells whether to ask about the next one. If the server will not
 * say, the batch stays whole. So it does with replicas, of which one may lack what another has.
 */
bool resend_leave_out(const struct sql_server *server, const char *cluster, struct batch *batch);
