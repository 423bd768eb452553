/*
 * fleet URL HOSTS INTERVALS START: pushes what a fleet would have recorded in intervals of 10 s
 * from START (seconds since 1970), through kprof's own back end. It prints the samples and bytes
 * sent.
 *
 * Each host keeps 4 cores busy at 19 Hz, with 5 of the fleet's 50 services. A service has 4,096
 * stacks, 30 frames deep, of which a few are hot and most are rare.
 */
#include <inttypes.h>
#include <math.h>

#include "profile/labels.h"
#include "store/backend/backend.h"

#define INTERVAL_NS (10 * NS_PER_SEC)
#define PERIOD_NS (NS_PER_SEC / 19)
#define SAMPLES (4 * 190)
#define SERVICES 50
#define SERVICES_PER_HOST 5
#define STACK_BITS 12
#define DEPTH 30

struct host {
	struct profile *profile;
	uint32_t labels[SERVICES_PER_HOST];
	uint32_t stacks[SERVICES_PER_HOST][1 << STACK_BITS];
	unsigned int number;
};

static void check(int ret, const struct error *err)
{
	if (ret) {
		fprintf(stderr, "fleet: %s\n", err ? error_text(err, ret) : strerror(-ret));
		exit(1);
	}
}

static unsigned int service_of(const struct host *host, unsigned int slot)
{
	return (host->number + slot * (SERVICES / SERVICES_PER_HOST)) % SERVICES;
}

/* Stacks form a binary tree: the nearer the root, the more of them share a frame. */
static uint32_t make_stack(struct profile *profile, unsigned int service, unsigned int path)
{
	uint32_t locations[DEPTH], id;

	for (unsigned int level = 0; level < DEPTH; level++) {
		struct profile_location location = { 0 };
		struct profile_line line = { .line = 10 + level };
		char name[64];

		snprintf(name, sizeof(name), "service%u::layer%u::handle_%u", service, level,
			 path >> MIN(level, STACK_BITS));
		check(profile_add_function(profile, name, NULL, "src/handlers.cc", &line.function) ?:
			      profile_add_lines(profile, &line, 1, &location.lines) ?:
			      profile_add_location(profile, &location, &locations[level]),
		      NULL);
	}
	check(profile_add_stack(profile, locations, DEPTH, &id), NULL);
	return id;
}

static void describe(struct host *host)
{
	struct profile *profile = host->profile;
	char name[32], service[32];
	struct label labels[] = { { LABEL_HOST, name },
				  { LABEL_SERVICE, service },
				  { LABEL_PROCESS, service },
				  { "zone", host->number % 2 ? "a" : "b" } };

	snprintf(name, sizeof(name), "host-%u", host->number);
	check(profile_add_string(profile, "cpu", &profile->meta.sources[0].type) ?:
		      profile_add_string(profile, "nanoseconds", &profile->meta.sources[0].unit) ?:
		      profile_add_string(profile, name, &profile->meta.host),
	      NULL);
	profile->meta.sources[0].period = PERIOD_NS;
	profile->meta.duration_ns = INTERVAL_NS;
	profile->health.samples = profile->health.complete_stacks = SAMPLES;
	for (unsigned int slot = 0; slot < SERVICES_PER_HOST; slot++) {
		snprintf(service, sizeof(service), "service%u", service_of(host, slot));
		check(labels_store(&(label_vec){ labels, ARRAY_SIZE(labels), 0 }, profile,
				   &host->labels[slot]),
		      NULL);
	}
}

static void take_samples(struct host *host)
{
	host->profile->samples.len = 0;
	vec_free(&host->profile->sample_index.firsts);
	id_index_free(&host->profile->sample_index.others);
	for (unsigned int i = 0; i < SAMPLES; i++) {
		unsigned int slot = i % SERVICES_PER_HOST;
		unsigned int path = (unsigned int)exp2(drand48() * STACK_BITS); /* Zipf's law */
		uint32_t *stack = &host->stacks[slot][path];

		*stack = *stack ?: make_stack(host->profile, service_of(host, slot), path);
		check(profile_add_sample(host->profile,
					 &(struct profile_sample){ *stack, host->labels[slot], 1,
								   PERIOD_NS, 0 }),
		      NULL);
	}
}

/* Each host has a back end of its own, and so sends its own copy of the stacks. */
static uint64_t push_host(const char *url, struct host *host, uint64_t start_ns, uint64_t intervals)
{
	struct backend *backend with_cleanup(backend_closep) = NULL;
	struct error err = { 0 };

	check(backend_open(url, -1, &backend, &err), &err);
	for (uint64_t number = 0; number < intervals; number++) {
		struct store_entry entry = { number, start_ns + number * INTERVAL_NS, 0 };
		struct delivery delivery = { .entry = &entry, .profile = host->profile };

		host->profile->meta.start_ns = entry.start_ns;
		take_samples(host);
		check(backend->type->add(backend, &delivery, &err), &err);
		if (delivery.batch_full || number + 1 == intervals)
			check(backend->type->flush(backend, &err), &err);
	}
	return http_sent_bytes(backend->http);
}

int main(int argc, char **argv)
{
	uint64_t hosts = argc == 5 ? strtoul(argv[2], NULL, 10) : 0;
	uint64_t intervals = argc == 5 ? strtoul(argv[3], NULL, 10) : 0;
	uint64_t start_ns = argc == 5 ? strtoul(argv[4], NULL, 10) * NS_PER_SEC : 0, sent_bytes = 0;
	static struct host host;

	check(hosts && intervals ? 0 : -EINVAL, NULL);
	for (unsigned int number = 0; number < hosts; number++) {
		host = (struct host){ .profile = profile_new(), .number = number };
		check(host.profile ? 0 : -ENOMEM, NULL);
		describe(&host);
		sent_bytes += push_host(argv[1], &host, start_ns + number * NS_PER_MS, intervals);
		profile_free(host.profile);
	}
	printf("%" PRIu64 " %" PRIu64 "\n", hosts * intervals * SAMPLES, sent_bytes);
	return 0;
}
