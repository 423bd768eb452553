#include "runtime/read_budget.h"

#include "base/clock.h"

void read_budget_refill(struct read_budget *budget, uint64_t time_ns)
{
	const uint64_t ms = (MAX(time_ns, budget->time_ns) - budget->time_ns) / NS_PER_MS;

	budget->time_ns += ms * NS_PER_MS;
	budget->spent_bytes -= MIN(budget->spent_bytes, ms * READ_BUDGET_BYTES_PER_MS);
}

bool read_budget_spend(struct read_budget *budget, uint64_t bytes)
{
	budget->spent_bytes = MIN(budget->spent_bytes + bytes, READ_BUDGET_BYTES);
	return budget->spent_bytes < READ_BUDGET_BYTES;
}

static int read_metered(void *ctx, const struct process *process, uint64_t runtime_addr, void *data,
			size_t size)
{
	const struct metered_process *metered = ctx;

	if (!read_budget_spend(metered->budget, READ_COST_BYTES + size))
		return -EFAULT;
	return metered->unmetered->read(metered->unmetered->ctx, process, runtime_addr, data, size);
}

void metered_process_init(struct metered_process *metered, const struct process *process,
			  struct read_budget *budget)
{
	/* Other threads change the count of references, which a view does not need. */
	memcpy(&metered->process, process, offsetof(struct process, refs));
	metered->process.memory = &metered->reader;
	metered->reader = (struct memory_reader){ read_metered, metered };
	metered->unmetered = process->memory;
	metered->budget = budget;
}
