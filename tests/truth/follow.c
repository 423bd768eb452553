#include "truth/follow.h"

#include <inttypes.h>
#include <sched.h>
#include <unistd.h>

#define STEPS_APART_MAX 150

struct call {
	uint64_t return_addr;
	uint64_t slot; /* where that lies; UINT64_MAX for a call that only the tables told of */
};

struct calls {
	VEC(struct call) open; /* outermost first */
	bool is_whole;
};

/* Adds a caller from before the first step, and those that the tables give for it, to each stop. */
static void note_outer_caller(const struct following *following, struct calls *callers)
{
	struct chain outer = { 0 };

	oracle_walk(following->oracle, following->tracee, &outer, NULL);
	if (!outer.is_whole)
		outer.addrs.len = 1;
	vec_for_each(stop, &following->stops->waiting) {
		MUST(!vec_append(&stop->known.addrs, outer.addrs.items, outer.addrs.len));
		stop->known.is_whole = outer.is_whole;
		stop->returns++;
	}
	while (outer.addrs.len > 1)
		MUST(!vec_push(&callers->open,
			       (struct call){ outer.addrs.items[--outer.addrs.len], UINT64_MAX }));
	callers->is_whole = outer.is_whole;
	vec_free(&outer.addrs);
}

static void step(const struct following *following, struct calls *callers)
{
	struct tracee *tracee = following->tracee;
	const enum step_result result = stepping_step(following->stepping, tracee);
	uint64_t addr;

	MUST(result != STEP_FAILED && "the thread lasts until the last stop");
	if (result == STEP_CALLED) {
		MUST(pread(tracee->memory_fd, &addr, 8, (off_t)tracee->regs.rsp) == 8);
		if (callers->is_whole && !callers->open.len)
			printf("{\"root\":%" PRIu64 "}\n", addr);
		MUST(!vec_push(&callers->open, (struct call){ addr, tracee->regs.rsp }));
	} else if (result == STEP_RETURNED && callers->open.len) {
		addr = callers->open.items[--callers->open.len].return_addr;
		MUST(addr == tracee->regs.rip && "each return matches a call");
	} else if (result == STEP_RETURNED) {
		note_outer_caller(following, callers);
	}
	/* A loader abandons its frames when it jumps to the program. So does longjmp(). */
	while (callers->open.len && vec_last(&callers->open)->slot < tracee->regs.rsp)
		callers->open.len--;
}

static void add_stop(const struct following *following, const struct calls *callers)
{
	struct stop *stop = stops_add(following->stops, following->oracle, following->tracee,
				      following->trigger_fd);

	MUST(stop);
	stop->known.addrs.len = 1;
	for (size_t i = callers->open.len; i--;)
		MUST(!vec_push(&stop->known.addrs, callers->open.items[i].return_addr));
	stop->known.is_whole = callers->is_whole;
	stop->returns = callers->open.len;
}

void follow(const struct following *following)
{
	struct calls callers = { .is_whole = following->is_at_entry };
	cpu_set_t cpu = { 0 };

	/* A step costs far less when it wakes no other CPU. */
	CPU_SET(sched_getcpu(), &cpu);
	sched_setaffinity(0, sizeof(cpu), &cpu);
	sched_setaffinity(following->tracee->tid, sizeof(cpu), &cpu);
	/* The first step only ends the exec. */
	if (following->is_at_entry)
		MUST(tracee_run(following->tracee, PTRACE_SINGLESTEP));
	while (following->stops->left) {
		for (long steps = nrand48(following->random) % STEPS_APART_MAX; steps >= 0; steps--)
			step(following, &callers);
		add_stop(following, &callers);
	}
	while (!callers.is_whole)
		step(following, &callers);
	vec_free(&callers.open);
}
