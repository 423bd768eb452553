#include "runtime/ruby/live.h"

#include "runtime/side_text.h"

static void aim(struct ruby_live *live, const struct runtime_sample *sample)
{
	live->host.process = sample->process;
	live->walker.process = *(const struct ruby_process *)sample->instance->data;
}

struct cursor ruby_live_walk(struct ruby_live *live, const struct runtime_sample *sample,
			     uint32_t max_depth)
{
	int end;

	aim(live, sample);
	end = ruby_begin(&live->host, sample->record->thread_pointer, max_depth);
	for (uint32_t i = 0; end == SIDE_STACK_GOES_ON && i < RUBY_FRAME_STEPS(max_depth); i++)
		end = ruby_frame_step(&live->host);
	return side_live_result(&live->host, &live->walker.part, live->walker.process.identity,
				end ?: SIDE_STACK_AT_MAX_DEPTH);
}

bool ruby_live_string(struct ruby_live *live, const struct runtime_sample *sample, uint64_t addr,
		      struct buf *out)
{
	int offset;

	aim(live, sample);
	side_begin(&live->walker.part);
	offset = ruby_add_string(&live->host, addr, false);
	return offset > 0 &&
	       side_text_append(out, sample,
				side_live_result(&live->host, &live->walker.part, 0, 0),
				(uint64_t)offset);
}
