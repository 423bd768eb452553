#include "advice/advice.h"

#include <inttypes.h>

#include "advice/files.h"
#include "wire/records.h"

/* What stubs may cut: a share of the samples in generated code, and a few more by chance. */
#define JVM_STUB_PERCENT_MAX 1
#define JVM_STUB_CHANCE_SAMPLES 4

/* Adds advice to `text`, or nothing. */
typedef void advise_fn(const struct profile *profile, struct buf *text);

struct rule {
	enum cause cause;
	const char *text;
	uint32_t run_options; /* enum run_option: the rule holds only if these were in force */
	advise_fn *advise;    /* if there is a profile, it decides in place of `text` */
};

static void advise_lower_rate(const struct profile *profile, struct buf *text)
{
	const struct profile_meta *meta = &profile->meta;

	/* Without an event there are only waits, which come as often as the target blocks. */
	if (!meta->sources[0].event)
		return;
	if (meta->sources[0].frequency_hz > 1)
		buf_puts(text, "lower the rate with -F");
	else if (!meta->sources[0].frequency_hz && meta->sources[0].period)
		buf_puts(text, "lower the rate with a larger -c");
}

static void advise_larger_profile(const struct profile *profile, struct buf *text)
{
	uint64_t limit_mib = profile->meta.profile_bytes_max / MIB;

	if (limit_mib)
		buf_printf(text, "raise the limit, as with --max-profile-size %" PRIu64 "M",
			   4 * limit_mib);
}

static void advise_more_depth(const struct profile *profile, struct buf *text)
{
	if (profile->meta.max_depth && profile->meta.max_depth < SAMPLE_WALKED_FRAMES_MAX)
		buf_printf(text, "raise the limit with --max-depth %d", SAMPLE_WALKED_FRAMES_MAX);
}

/* Samples that passed through generated code: all of them, and those whose stack was cut there. */
static void count_generated(const struct profile *profile, uint64_t *all, uint64_t *cut)
{
	*all = *cut = 0;
	vec_for_each(sample, &profile->samples) {
		const struct profile_location *locations = profile->locations.items;
		size_t depth, outermost;
		const uint32_t *stack = profile_stack(profile, sample->stack, &depth);

		outermost = depth;
		while (outermost && locations[stack[outermost - 1] - 1].kind != FRAME_JIT)
			outermost--;
		if (outermost)
			*all += (uint64_t)sample->count;
		if (outermost && outermost + 1 == depth &&
		    locations[stack[outermost] - 1].kind == FRAME_MARK)
			*cut += (uint64_t)sample->count;
	}
}

/* Generated code has no tables, so nothing is gained where most stacks were cut in such. */
static void advise_tables(const struct profile *profile, struct buf *text)
{
	uint64_t all, cut;

	count_generated(profile, &all, &cut);
	if (2 * cut < profile->health.causes[CAUSE_NO_FRAME_POINTER])
		buf_puts(text, "record without --unwind fp");
}

/* Whether the JVM has the flag is not known, but with it only a rare stub cuts a stack. */
static void advise_jvm_frame_pointers(const struct profile *profile, struct buf *text)
{
	uint64_t all, cut;

	count_generated(profile, &all, &cut);
	if (profile->health.causes[CAUSE_JVM_NO_FRAME_POINTER] >
	    all * JVM_STUB_PERCENT_MAX / 100 + JVM_STUB_CHANCE_SAMPLES)
		buf_puts(text, "start java with -XX:+PreserveFramePointer");
}

/* The first rule that holds for a cause decides. A cause without a rule gets no advice. */
static const struct rule rules[] = {
	{ CAUSE_RING_FULL, .advise = advise_lower_rate },
	{ CAUSE_QUEUE_FULL, .advise = advise_lower_rate },
	{ CAUSE_THROTTLED, .advise = advise_lower_rate },
	{ CAUSE_PROFILE_FULL, .advise = advise_larger_profile },

	{ CAUSE_MAX_DEPTH, .advise = advise_more_depth },
	{ CAUSE_STACK_TOO_LARGE, .text = "record without --unwind copy",
	  .run_options = RUN_UNWIND_COPY },
	{ CAUSE_STACK_ELSEWHERE, .text = "record without --unwind copy",
	  .run_options = RUN_UNWIND_COPY },
	{ CAUSE_NO_FRAME_POINTER, .advise = advise_tables, .run_options = RUN_UNWIND_FP },
	{ CAUSE_NO_UNWIND_INFO, .text = "build C and C++ with -fasynchronous-unwind-tables; give "
					"assembly .cfi directives" },
	{ CAUSE_JVM_NO_FRAME_POINTER, .advise = advise_jvm_frame_pointers },
	{ CAUSE_UNWIND_NO_DESCRIPTOR, .text = "raise its hard limit, as with ulimit -n 4096" },
	{ CAUSE_WAKER_WITHHELD,
	  .text = "run kprof as root, or with CAP_SYS_PTRACE and CAP_DAC_READ_SEARCH" },
	{ CAUSE_OTHER_NAMESPACE, .text = "run kprof in the host's PID namespace" },

	{ CAUSE_NO_DESCRIPTOR, .text = "raise its hard limit, as with ulimit -n 4096" },
	{ CAUSE_FILE_GONE, .advise = advise_on_gone_files },
	{ CAUSE_STRIPPED, .text = ADVICE_DEBUG_DIR, .advise = advise_on_stripped_files },
	{ CAUSE_KERNEL_RESTRICTED,
	  .text = "set sysctl kernel.kptr_restrict=1, and give kprof CAP_SYSLOG" },
	{ CAUSE_KERNEL_UNSEEN, .text = "run kprof with sudo" },
	{ CAUSE_KERNEL_UNREADABLE, .text = "pass a copy of it with --kallsyms FILE" },

	{ CAUSE_JIT_NO_MAP, .text = "have the runtime write /tmp/perf-PID.map" },
	{ CAUSE_JIT_MAP_STALE, .text = "have the runtime write /tmp/perf-PID.map" },
	{ CAUSE_JITDUMP_NO_ENTRY, .text = "have the runtime write /tmp/perf-PID.map" },
	{ CAUSE_NODE_NO_MAP, .text = "start node with --perf-basic-prof" },
	{ CAUSE_DOTNET_NO_MAP, .text = "start it with DOTNET_PerfMapEnabled=1" },
	{ CAUSE_LUAJIT_NO_MAP, .text = "build it with XCFLAGS=-DLUAJIT_USE_PERFTOOLS" },
	{ CAUSE_JVM_NO_MAP, .text = "record without --no-jvm-attach",
	  .run_options = RUN_NO_JVM_ATTACH },
	{ CAUSE_JVM_NO_MAP,
	  .text = "start java with -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit",
	  .run_options = RUN_JVM_ATTACH },
	{ CAUSE_JVM_ATTACH_DISABLED,
	  .text = "start java without -XX:+DisableAttachMechanism and -XX:-UsePerfData" },
	{ CAUSE_JVM_EMBEDDED, .text = "start it with JAVA_TOOL_OPTIONS=-XX:+StartAttachListener" },
	{ CAUSE_JVM_TOO_OLD, .text = "use Java 17 or later" },
	{ CAUSE_MANAGED_HEAP, .text = "to see what grows that heap, record with --resident" },
	{ CAUSE_PROBE_SCALE_ROUGH, .text = "to count every call, add --max-overhead 10000" },
	{ CAUSE_NODE_UNSUPPORTED, .text = "use a usual build of Node 18, 20, 22 or 24 to 26" },
	{ CAUSE_PERL_UNSUPPORTED, .text = "use a usual 64-bit build of Perl 5.32 to 5.44" },
	{ CAUSE_PYTHON_UNSUPPORTED,
	  .text = "use a 64-bit CPython 3.8 to 3.14 that is not a debug build" },
};

static const struct rule *find_rule(enum cause cause, uint32_t run_options)
{
	for (size_t i = 0; i < ARRAY_SIZE(rules); i++)
		if (rules[i].cause == cause && !(rules[i].run_options & ~run_options))
			return &rules[i];
	return NULL;
}

struct advice advice_for(const struct profile *profile, enum cause cause)
{
	const struct rule *rule = find_rule(cause, profile->meta.run_options);
	struct buf text auto_buf = { 0 };
	struct advice advice = { "" };

	if (rule && rule->advise)
		rule->advise(profile, &text);
	else if (rule)
		buf_puts(&text, rule->text);
	/* A part of an order may be a wrong one. */
	if (!buf_status(&text) && text.len < sizeof(advice.text))
		memcpy(advice.text, buf_str(&text), text.len);
	return advice;
}

const char *advice_for_address(enum cause cause)
{
	const struct rule *rule = find_rule(cause, 0);

	return rule ? rule->text : NULL;
}
