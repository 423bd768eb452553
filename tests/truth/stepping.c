#include "truth/stepping.h"

#include <unistd.h>

#define BREAKPOINT 0xcc
#define SEARCH_INSTRUCTIONS_MAX 8192
#define FAILURES_MAX 3
#define RETRY_ONE_IN 64

enum flow {
	FLOW_UNSEEN, /* an ordinary instruction, whose length is not known yet */
	FLOW_KNOWN,  /* it goes on at `next` or `target` */
	FLOW_CALL,
	FLOW_RETURN,
	FLOW_INDIRECT_JUMP,
	FLOW_SYSTEM_CALL,
};

struct instruction {
	enum flow flow;
	unsigned char first_byte;
	uint64_t next, target; /* 0 for none */
	uint64_t search;       /* the last that reached it */
};

typedef VEC(uint64_t) addr_vec;

static struct instruction decode(const unsigned char *bytes, uint64_t addr)
{
	static const unsigned char prefixes[] = { 0x2e, 0x3e, 0x66, 0x67, 0xf2, 0xf3 };
	const unsigned char *op = bytes;
	int32_t far;

	while (op < bytes + 10 && (memchr(prefixes, *op, sizeof(prefixes)) || *op >> 4 == 4))
		op++;
	addr += (uint64_t)(op - bytes);
	memcpy(&far, op + 1 + (*op == 0x0f), sizeof(far));
	if (*op == 0xc2 || *op == 0xc3)
		return (struct instruction){ .flow = FLOW_RETURN };
	if (*op == 0xe8 || (*op == 0xff && (op[1] >> 3 & 7) == 2))
		return (struct instruction){ .flow = FLOW_CALL };
	if (*op == 0xff && (op[1] >> 3 & 7) == 4)
		return (struct instruction){ .flow = FLOW_INDIRECT_JUMP };
	if (*op == 0x0f && op[1] == 0x05)
		return (struct instruction){ .flow = FLOW_SYSTEM_CALL };
	if (*op >> 4 == 7 || *op >> 2 == 0xe0 >> 2 || *op == 0xeb)
		return (struct instruction){ .flow = FLOW_KNOWN,
					     .next = *op == 0xeb ? 0 : addr + 2,
					     .target = addr + 2 + (uint64_t)(int8_t)op[1] };
	if (*op == 0x0f && op[1] >> 4 == 8)
		return (struct instruction){ .flow = FLOW_KNOWN,
					     .next = addr + 6,
					     .target = addr + 6 + (uint64_t)far };
	if (*op == 0xe9)
		return (struct instruction){ .flow = FLOW_KNOWN,
					     .target = addr + 5 + (uint64_t)far };
	/* A string instruction would take a step for each repeat. */
	if (*op >= 0xa4 && *op <= 0xaf && *op != 0xa8 && *op != 0xa9)
		return (struct instruction){ .flow = FLOW_KNOWN, .next = addr + 1 };
	return (struct instruction){ .flow = FLOW_UNSEEN };
}

/* It holds until the next call. */
static struct instruction *instruction_at(struct stepping *stepping, const struct tracee *tracee,
					  uint64_t addr)
{
	unsigned char bytes[16] = { 0 };
	bool is_new;
	struct instruction *found = hashmap_put(&stepping->instructions, &addr, &is_new);

	MUST(found);
	if (is_new && pread(tracee->memory_fd, bytes, sizeof(bytes), (off_t)addr) > 0) {
		*found = decode(bytes, addr);
		found->first_byte = bytes[0];
	}
	return found;
}

/* The instructions at which the thread would first leave known flow. */
static void find_exits(struct stepping *stepping, const struct tracee *tracee, addr_vec *exits)
{
	auto_vec addr_vec open = { 0 };

	stepping->search++;
	MUST(!vec_push(&open, tracee->regs.rip));
	for (size_t seen = 0; open.len; seen++) {
		const uint64_t addr = open.items[--open.len];
		struct instruction *at = addr ? instruction_at(stepping, tracee, addr) : NULL;

		if (!at || at->search == stepping->search)
			continue;
		at->search = stepping->search;
		if (at->flow != FLOW_KNOWN || seen > SEARCH_INSTRUCTIONS_MAX)
			MUST(!vec_push(exits, addr));
		else
			MUST(!vec_push(&open, at->next) && !vec_push(&open, at->target));
	}
}

static bool write_byte(const struct tracee *tracee, uint64_t addr, unsigned char byte)
{
	return pwrite(tracee->memory_fd, &byte, 1, (off_t)addr) == 1;
}

static bool run_to_any(struct stepping *stepping, struct tracee *tracee, const uint64_t *addrs,
		       size_t count)
{
	bool has_arrived = true;

	for (size_t i = 0; i < count; i++) {
		instruction_at(stepping, tracee, addrs[i]);
		has_arrived &= write_byte(tracee, addrs[i], BREAKPOINT);
	}
	has_arrived =
		has_arrived && tracee_run(tracee, PTRACE_SYSCALL) && tracee_undo_breakpoint(tracee);
	for (size_t i = 0; i < count; i++)
		write_byte(tracee, addrs[i],
			   instruction_at(stepping, tracee, addrs[i])->first_byte);
	/* The breakpoint has been dealt with. */
	if (has_arrived)
		tracee->status = W_STOPCODE(0);
	return has_arrived;
}

static bool step(struct tracee *tracee)
{
	if (!tracee_run(tracee, PTRACE_SINGLESTEP) || tracee->status >> 8 != SIGTRAP)
		return false;
	tracee->status = W_STOPCODE(0);
	return true;
}

static bool run_call(struct stepping *stepping, struct tracee *tracee)
{
	const uint64_t sp = tracee->regs.rsp;
	uint64_t return_addr;

	if (!step(tracee) || pread(tracee->memory_fd, &return_addr, 8, (off_t)sp - 8) != 8)
		return false;
	while (run_to_any(stepping, tracee, &return_addr, 1)) {
		if (tracee->regs.rsp == sp)
			return true;
		/* A recursive call has returned. Higher up, the frame was left by an exception. */
		if (tracee->regs.rsp > sp || !step(tracee))
			return false;
	}
	return false;
}

static bool run_to_return(struct stepping *stepping, struct tracee *tracee)
{
	auto_vec addr_vec exits = { 0 };
	bool goes_on = true;

	while (goes_on) {
		const uint64_t ip = tracee->regs.rip;
		struct instruction *at = instruction_at(stepping, tracee, ip);

		switch (at->flow) {
		case FLOW_RETURN:
			return step(tracee);
		case FLOW_SYSTEM_CALL:
			return false;
		case FLOW_CALL:
			goes_on = run_call(stepping, tracee);
			break;
		case FLOW_INDIRECT_JUMP:
			goes_on = step(tracee);
			break;
		case FLOW_UNSEEN:
			goes_on = step(tracee) && tracee->regs.rip - ip - 1 < 15;
			if (goes_on) {
				at->flow = FLOW_KNOWN;
				at->next = tracee->regs.rip;
			}
			break;
		case FLOW_KNOWN:
			exits.len = 0;
			find_exits(stepping, tracee, &exits);
			goes_on = run_to_any(stepping, tracee, exits.items, exits.len);
			break;
		}
	}
	return false;
}

/* An interrupted system call is made again when the thread goes on. */
static bool is_in_system_call(const struct user_regs_struct *regs)
{
	return (long long)regs->orig_rax >= 0 && regs->rax + 516 <= 4;
}

bool stepping_leave_frame(struct stepping *stepping, struct tracee *tracee)
{
	int *failures =
		hashmap_put(&stepping->failures, &(uint64_t){ tracee->regs.rip >> 12 }, NULL);

	MUST(failures);
	if (is_in_system_call(&tracee->regs) ||
	    (*failures >= FAILURES_MAX && ++*failures % RETRY_ONE_IN))
		return false;
	if (!run_to_return(stepping, tracee)) {
		*failures += tracee->status >> 8 == SIGSTOP;
		return false;
	}
	*failures = 0;
	return true;
}

enum step_result stepping_step(struct stepping *stepping, struct tracee *tracee)
{
	const enum flow flow = instruction_at(stepping, tracee, tracee->regs.rip)->flow;

	while (!step(tracee)) {
		if (!WIFSTOPPED(tracee->status) || tracee->status >> 16 == PTRACE_EVENT_EXIT)
			return STEP_FAILED;
	}
	if (flow == FLOW_CALL)
		return STEP_CALLED;
	return flow == FLOW_RETURN ? STEP_RETURNED : STEP_PLAIN;
}

void stepping_init(struct stepping *stepping)
{
	*stepping = (struct stepping){ .instructions = HASHMAP_INIT(uint64_t, struct instruction),
				       .failures = HASHMAP_INIT(uint64_t, int) };
}

void stepping_free(struct stepping *stepping)
{
	hashmap_free(&stepping->instructions);
	hashmap_free(&stepping->failures);
}
