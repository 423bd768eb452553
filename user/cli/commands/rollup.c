/* kprof rollup: does a back end's upkeep once, as an agent does all the time. */
#include "base/log.h"
#include "cli/command.h"
#include "store/backend/backend.h"

static int run_rollup(struct invocation *call, struct error *err)
{
	const char *url = call->operands.items[0];
	const struct backend_type *type = backend_type_of(url);
	struct backend *backend with_cleanup(backend_closep) = NULL;
	const struct timespec pause = timespec_of(UPKEEP_PAUSE_NS);
	struct upkeep_round round = { 0 };
	int ret;

	if (!type || !type->keep_up)
		return usage_error(err, "only a clickhouse:// URL has rollups");
	ret = backend_open(url, -1, &backend, err) ?: type->keep_up(backend, &round, err);
	while (!ret && round.has_more) {
		nanosleep(&pause, NULL);
		round.has_more = false;
		ret = type->keep_up(backend, &round, err);
	}
	if (!ret)
		log_info("rolled up %zu window%s of %s", round.done, round.done == 1 ? "" : "s",
			 backend->endpoint.name);
	return ret;
}

const struct command rollup_command = {
	.name = "rollup",
	.summary = "bring ClickHouse's tables and rollups up to date",
	.usage = "URL",
	.description =
		"Migrates a clickhouse:// database to the current schema, and adds up the minutes, "
		"hours and days that make long ranges fast. Agents can go on writing meanwhile.\n"
		"Agents do both by themselves. This is for a fleet whose agents are older, or may "
		"not make tables. It can be stopped and run again at any time.",
	.examples =
		(const struct command_example[]){
			{ "kprof rollup clickhouse://db:8123/kprof", "catch up, and end" },
			{ 0 },
		},
	.min_operands = 1,
	.max_operands = 1,
	.run = run_rollup,
};
