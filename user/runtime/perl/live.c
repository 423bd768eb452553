#include "runtime/perl/live.h"

#include "runtime/perl/probe.h"

struct cursor perl_live_walk(struct perl_live *live, const struct runtime_sample *sample,
			     uint32_t max_depth)
{
	const struct perl_image *image = sample->instance->data;
	int end;

	live->host.process = sample->process;
	end = perl_begin(&live->host, &live->walker, &image->process, sample->record, max_depth);
	for (uint32_t i = 0; end == SIDE_STACK_GOES_ON && i < PERL_FRAME_STEPS(max_depth); i++)
		end = perl_frame_step(&live->host);
	return side_live_result(&live->host, &live->walker.part, image->process.identity,
				end ?: SIDE_STACK_AT_MAX_DEPTH);
}
