#include "truth/stops.h"

#include <inttypes.h>
#include <unistd.h>

#include "base/clock.h"
#include "truth/sampler.h"

struct stop *stops_add(struct stops *stops, struct oracle *oracle, struct tracee *tracee,
		       int trigger_fd)
{
	struct stop stop = { .tid = tracee->tid };
	uint64_t samples;

	while ((stop.from_ns = monotonic_ns()) < stops->due_ns)
		usleep((stops->due_ns - stop.from_ns) / NS_PER_US);
	samples = sampler_sample(tracee, trigger_fd);
	if (!samples)
		return NULL;
	stop.to_ns = monotonic_ns();
	stops->due_ns = stop.to_ns + samples * stops->gap_ns;
	stop.regs = tracee->regs;
	oracle_walk(oracle, tracee, &stop.known, &stop.memory);
	stop.files = strdup(oracle_files(oracle));
	MUST(stop.files && !vec_push(&stops->waiting, stop));
	stops->left--;
	return vec_last(&stops->waiting);
}

static bool agree(const struct chain *known, const struct chain *ours)
{
	if (!known->is_whole || !ours->is_whole || known->addrs.len != ours->addrs.len)
		return false;
	for (size_t i = 0; i < known->addrs.len; i++) {
		if (known->addrs.items[i] - ours->addrs.items[i] > 1)
			return false;
	}
	return true;
}

static void print_numbers(const char *key, const uint64_t *numbers, size_t count)
{
	printf("\"%s\":[", key);
	for (size_t i = 0; i < count; i++)
		printf("%s%" PRIu64, i ? "," : "", numbers[i]);
	printf("],");
}

static void print_dispute(struct stops *stops, const struct stop *stop, const struct answer *answer)
{
	const struct user_regs_struct *r = &stop->regs;
	/* In the order of gdb's remote protocol. */
	const uint64_t regs[] = { r->rax, r->rbx, r->rcx, r->rdx, r->rsi, r->rdi,
				  r->rbp, r->rsp, r->r8,  r->r9,  r->r10, r->r11,
				  r->r12, r->r13, r->r14, r->r15, r->rip };

	printf("{");
	print_numbers("kprof", answer->chain.addrs.items, answer->chain.addrs.len);
	print_numbers("known", stop->known.addrs.items, stop->known.addrs.len);
	print_numbers("regs", regs, ARRAY_SIZE(regs));
	printf("\"cause\":\"%s\",\"in_bpf\":%d,\"known_is_whole\":%d,\"returns\":%zu,"
	       "\"first_page\":%zu,\"page_count\":%zu,\"files\":%s}\n",
	       answer->cause ? cause_info(answer->cause)->name : "", answer->was_walked_in_bpf,
	       stop->known.is_whole, stop->returns, stops->page_count, stop->memory.len,
	       stop->files);
	MUST(fwrite(stop->memory.items, sizeof(struct snapshot_page), stop->memory.len,
		    stops->pages) == stop->memory.len);
	stops->page_count += stop->memory.len;
}

static uint64_t hash_of(const struct chain *chain)
{
	return hash_bytes(chain->addrs.items, chain->addrs.len * sizeof(uint64_t));
}

static void settle(struct stops *stops, const struct answer *answer)
{
	vec_for_each(stop, &stops->waiting) {
		if (stop->tid != answer->tid || answer->time_ns < stop->from_ns ||
		    answer->time_ns > stop->to_ns)
			continue;
		MUST(hashmap_put(&stops->distinct, &(uint64_t){ hash_of(&stop->known) }, NULL));
		stops->walked_in_bpf += answer->was_walked_in_bpf;
		if (!stop->returns && !stop->known.needs_runtime &&
		    agree(&stop->known, &answer->chain))
			stops->agreed++;
		else
			print_dispute(stops, stop, answer);
		vec_free(&stop->memory);
		vec_free(&stop->known.addrs);
		free(stop->files);
		vec_remove(&stops->waiting, (size_t)(stop - stops->waiting.items), 1);
		return;
	}
}

void stops_settle(struct stops *stops)
{
	for (struct answer answer; sampler_take(&answer); vec_free(&answer.chain.addrs))
		settle(stops, &answer);
}

void stops_finish(struct stops *stops)
{
	stops_settle(stops);
	MUST(!fclose(stops->pages));
	printf("{\"agreed\":%zu,\"walked_in_bpf\":%zu,\"lost\":%zu,\"distinct\":%zu}\n",
	       stops->agreed, stops->walked_in_bpf, stops->waiting.len, stops->distinct.len);
}
