/*
 * Names its own code with libkprof, as a crash handler's helper or a tracer would.
 *
 *	cc -g symbolize.c $(pkg-config --cflags --libs libkprof) -o symbolize
 */
#include <inttypes.h>
#include <kprof/symbolize.h>
#include <stdio.h>
#include <unistd.h>

static int print(const struct kprof_symbol *symbol, void *out)
{
	if (!symbol->name)
		fprintf(out, "%#" PRIx64 ": %s\n", symbol->address, symbol->reason);
	for (const struct kprof_frame *frame = symbol->frame; frame; frame = frame->caller)
		fprintf(out, "%s%s at %s:%" PRIu32 " in %s\n", frame->name,
			frame->caller ? " (inlined)" : "", frame->file ? frame->file : "?",
			frame->line, symbol->module);
	return 0;
}

int main(void)
{
	const uint64_t addresses[] = { (uintptr_t)print, (uintptr_t)kprof_version, 0x10 };
	struct kprof_options options = KPROF_OPTIONS_INIT;
	struct kprof_symbolizer *symbolizer;
	char error[256];
	int ret;

	options.source = KPROF_SOURCE_PROCESS;
	options.pid = (uint64_t)getpid();
	if (kprof_symbolizer_open(&options, &symbolizer, error, sizeof(error))) {
		fprintf(stderr, "%s\n", error);
		return 1;
	}
	ret = kprof_symbolize(symbolizer, addresses, 3, print, stdout);
	kprof_symbolizer_close(symbolizer);
	return ret ? 1 : 0;
}
