/*
 * Prints how many random addresses of the running kernel are looked up in a second of CPU time: in
 * its table, and through libkprof, which also copies and demangles each name.
 */
#include <fcntl.h>
#include <kprof/symbolize.h>

#include "base/clock.h"
#include "symbols/kernel/kallsyms.h"

#define COUNT 2000000

static uint64_t addresses[COUNT];
static uint32_t indexes[COUNT];

static int count_named(const struct kprof_symbol *symbol, void *named)
{
	*(size_t *)named += symbol->name != NULL;
	return 0;
}

static void print_rate(uint64_t start_ns)
{
	printf("%f\n", COUNT * 1e9 / (double)(clock_ns(CLOCK_PROCESS_CPUTIME_ID) - start_ns));
}

int main(void)
{
	struct ksym_table *table with_cleanup(ksym_table_freep) = NULL;
	struct kprof_options options = KPROF_OPTIONS_INIT;
	auto_close int root_fd = open("/", O_PATH | O_CLOEXEC);
	struct kprof_symbolizer *symbolizer;
	size_t found = 0, named = 0;
	uint64_t start_ns;

	options.source = KPROF_SOURCE_KERNEL;
	options.flags = KPROF_NO_LINES;
	if (kallsyms_read_live(root_fd, &table, NULL) ||
	    kprof_symbolizer_open(&options, &symbolizer, NULL, 0))
		return 1;
	for (size_t i = 0; i < COUNT; i++) {
		addresses[i] = table->parts.modules->base +
			       (uint64_t)random() % table->parts.modules->size_bytes;
		indexes[i] = KSYM_NONE;
	}
	start_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
	ksym_table_find_batch(table, addresses, COUNT, indexes);
	for (size_t i = 0; i < COUNT; i++)
		found += indexes[i] != KSYM_NONE;
	print_rate(start_ns);
	start_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
	kprof_symbolize(symbolizer, addresses, COUNT, count_named, &named);
	print_rate(start_ns);
	kprof_symbolizer_close(symbolizer);
	return named != found || named < COUNT / 2;
}
