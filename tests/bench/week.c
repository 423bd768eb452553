/*
 * week STORE HOURS: fills a store with what one host would have recorded in its last hours, with
 * the summaries that its agent would have made, and prints the number of samples.
 *
 * The host keeps 2 cores busy at 19 Hz with 8 services, and writes every 10 s. A service has 1,024
 * stacks, 20 frames deep, of which a few are hot and most are rare; a leaf has 8 addresses. To take
 * seconds and not minutes, one hour is recorded and the others are links to it, and likewise most
 * summaries.
 */
#include <fcntl.h>
#include <inttypes.h>
#include <math.h>
#include <sys/stat.h>

#include "base/io/outfile.h"
#include "format/pprof/pprof.h"
#include "profile/labels.h"
#include "store/directory/summariser.h"
#include "store/store.h"

#define INTERVAL_NS (10 * NS_PER_SEC)
#define PER_HOUR 360
#define PERIOD_NS (NS_PER_SEC / 19)
#define SAMPLES 380
#define SERVICES 8
#define STACK_BITS 10
#define DEPTH 20

struct path {
	char text[96];
};

static void check(int ret)
{
	if (ret) {
		fprintf(stderr, "week: %s\n", strerror(ret == -1 ? errno : -ret));
		exit(1);
	}
}

static uint32_t make_stack(struct profile *profile, unsigned int service)
{
	const unsigned int path = (unsigned int)exp2(drand48() * STACK_BITS); /* Zipf's law */
	uint32_t locations[DEPTH], id;

	for (unsigned int level = 0; level < DEPTH; level++) {
		struct profile_location location = { .offset = level ? 0 : lrand48() % 8 };
		struct profile_line line = { .line = 10 + level };
		char name[64];

		snprintf(name, sizeof(name), "service%u::layer%u::handle_%u", service, level,
			 path >> MIN(level, STACK_BITS));
		check(profile_add_function(profile, name, NULL, "src/handlers.cc", &line.function));
		check(profile_add_lines(profile, &line, 1, &location.lines));
		check(profile_add_location(profile, &location, &locations[level]));
	}
	check(profile_add_stack(profile, locations, DEPTH, &id));
	return id;
}

static void add_sample(struct profile *profile, unsigned int service)
{
	char name[32], cgroup[64];
	struct label labels[] = { { LABEL_HOST, "here" },
				  { LABEL_SERVICE, name },
				  { LABEL_PROCESS, name },
				  { LABEL_CGROUP, cgroup },
				  { "env", "prod" } };
	struct profile_sample sample = { make_stack(profile, service), 0, 1, PERIOD_NS, 0 };

	snprintf(name, sizeof(name), "service%u", service);
	snprintf(cgroup, sizeof(cgroup), "/system.slice/%s.service", name);
	check(labels_store(&(label_vec){ labels, ARRAY_SIZE(labels), 0 }, profile, &sample.labels));
	check(profile_add_sample(profile, &sample));
}

static void save(int store_fd, const char *path, const struct profile *profile)
{
	auto_buf struct buf data = { 0 };

	check(pprof_encode(profile, &(struct pprof_options){ .packing = PACKING_ZSTD }, &data,
			   NULL));
	check(outfile_save(store_fd, path, LAYOUT_FILE_MODE, data.data, data.len, false));
}

static void record(int store_fd, const char *path, uint64_t start_ns)
{
	struct profile *profile with_cleanup(profile_freep) = profile_new();

	check(profile ? 0 : -ENOMEM);
	check(profile_add_string(profile, "cpu", &profile->meta.sources[0].type));
	check(profile_add_string(profile, "nanoseconds", &profile->meta.sources[0].unit));
	check(profile_add_string(profile, "here", &profile->meta.host));
	profile->meta.sources[0].period = PERIOD_NS;
	profile->meta.start_ns = start_ns;
	profile->meta.duration_ns = profile->health.sampling_ns = INTERVAL_NS;
	profile->meta.has_health = true;
	profile->health.samples = profile->health.complete_stacks = SAMPLES;
	for (unsigned int i = 0; i < SAMPLES; i++)
		add_sample(profile, i % SERVICES);
	save(store_fd, path, profile);
}

static struct path path_of_entry(const struct store_entry *entry)
{
	struct entry_name name = layout_name(entry);
	struct path path;

	snprintf(path.text, sizeof(path.text), "%s/%s", name.day, name.file);
	return path;
}

static struct path path_of_summary(struct block block, enum summary_kind kind)
{
	struct path path;

	snprintf(path.text, sizeof(path.text), SUMMARY_FOLDER "/%s",
		 summary_name(block, kind).text);
	return path;
}

static void write_recordings(int store_fd, const store_entry_vec *entries)
{
	for (size_t i = 0; i < entries->len; i++) {
		const struct store_entry *entry = &entries->items[i];

		mkdirat(store_fd, layout_name(entry).day, LAYOUT_DIR_MODE);
		if (i < PER_HOUR)
			record(store_fd, path_of_entry(entry).text, entry->start_ns);
		else
			check(linkat(store_fd, path_of_entry(&entries->items[i % PER_HOUR]).text,
				     store_fd, path_of_entry(entry).text, 0));
	}
}

/* Gives each whole block of the model's level the model's summaries, moved to its own time. */
static void copy_summaries(int store_fd, const store_entry_vec *entries, struct block model)
{
	struct profile *totals with_cleanup(profile_freep) =
		summary_load(store_fd, model, SUMMARY_TOTALS);

	check(totals ? 0 : -ENOENT);
	for (size_t first = 0; first + model.count <= entries->len; first += model.count) {
		const struct block block = { &entries->items[first], model.count, model.level };
		const uint64_t shift_ns = block.entries->start_ns - totals->meta.start_ns;

		if (block.entries == model.entries)
			continue;
		totals->meta.start_ns += shift_ns;
		totals->meta.duration_ns = block_length_ns(model.level);
		vec_for_each(event, &totals->timeline.events)
			event->time_ns += shift_ns;
		save(store_fd, path_of_summary(block, SUMMARY_TOTALS).text, totals);
		if (linkat(store_fd, path_of_summary(model, SUMMARY_STACKS).text, store_fd,
			   path_of_summary(block, SUMMARY_STACKS).text, 0))
			check(errno == EEXIST ? 0 : -1);
	}
}

/*
 * Each level's second block is summarised, by showing the summariser only that and a recording on
 * either side. Its last run, over everything, removes the copies that an agent would not have.
 */
static void write_summaries(int store_fd, const store_entry_vec *entries)
{
	struct summariser summariser with_cleanup(summariser_free) = { 0 };

	for (enum block_level level = BLOCK_HOUR; level < BLOCK_LEVELS; level++) {
		const size_t count = block_length_ns(level) / INTERVAL_NS;
		const struct block model = { &entries->items[count], count, level };

		summariser_work(&summariser, store_fd,
				&(store_entry_vec){ &entries->items[count - 1], count + 2, 0 }, 0,
				UINT64_MAX);
		if (level > BLOCK_HOUR)
			copy_summaries(store_fd, entries,
				       (struct block){ model.entries, PER_HOUR, BLOCK_HOUR });
		copy_summaries(store_fd, entries, model);
	}
	summariser_work(&summariser, store_fd, entries, 0, UINT64_MAX);
}

int main(int argc, char **argv)
{
	const uint64_t hours = argc == 3 ? strtoul(argv[2], NULL, 10) : 0;
	const uint64_t start_ns =
		block_start_ns(realtime_ns(), BLOCK_6_HOURS) - hours * PER_HOUR * INTERVAL_NS;
	store_entry_vec entries auto_vec = { 0 };
	auto_close int store_fd = -1;

	check(hours > 12 && !(hours % 6) ? mkdir(argv[1], LAYOUT_DIR_MODE) : -EINVAL);
	store_fd = open(argv[1], O_RDONLY | O_DIRECTORY);
	check(layout_overwrite(store_fd, LAYOUT_MARKER, LAYOUT_MARKER_TEXT,
			       strlen(LAYOUT_MARKER_TEXT)));
	for (uint64_t i = 0; i < hours * PER_HOUR; i++)
		check(vec_push(&entries,
			       ((struct store_entry){ i + 1, start_ns + i * INTERVAL_NS, 0 })));
	check(entries.items ? 0 : -EINVAL);
	write_recordings(store_fd, &entries);
	write_summaries(store_fd, &entries);
	printf("%" PRIu64 "\n", hours * PER_HOUR * SAMPLES);
	return 0;
}
