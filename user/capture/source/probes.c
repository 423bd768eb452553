/*
 * Probes: tracepoints and functions, as -e names them (bpf/source/probes.h). This one source serves
 * them all, and each has a number and a plan of its own from SOURCE_PROBE on.
 */
#include <stdio.h>

#include "capture/bpf/programs.h"
#include "capture/perf/kernel_probe.h"
#include "capture/source/user_functions.h"

/* How often a probe is hit is not known beforehand. Buffers are sized for this. */
#define ASSUMED_RATE_HZ 10000
#define OPEN_CALLS_MAX 16384

typedef int attach_fn(const struct source_context *context, uint32_t index, struct error *err);

static attach_fn attach_tracepoint, attach_kernel_function;

static const struct {
	const char *unit;
	const char *entry_program, *return_program;
	attach_fn *attach;
} kinds[] = {
	[PROBE_TRACEPOINT] = { "hits", "kprof_trace", NULL, attach_tracepoint },
	[PROBE_SYSTEM_CALL] = { "hits", "kprof_trace", "kprof_trace_end", attach_tracepoint },
	[PROBE_KERNEL_FUNCTION] = { "calls", "kprof_call", "kprof_call_end",
				    attach_kernel_function },
	[PROBE_USER_FUNCTION] = { .unit = "calls" }, /* capture/uprobe attaches its programs */
};

static bool is_wanted(const struct capture_options *options)
{
	return options->probe_count;
}

static void want_program(struct source_plan *own, const char *name)
{
	const char **slot = own->programs;

	while (*slot && strcmp(*slot, name) != 0)
		slot++;
	*slot = name;
}

static int plan_probes(struct capture_plan *plan, struct source_plan *own,
		       const struct capture_options *options,
		       const struct capture_setup *setup UNUSED, struct error *err)
{
	struct settings *settings = &plan->settings;

	for (uint32_t i = 0; i < options->probe_count; i++) {
		const struct probe *probe = &options->probes[i];

		if (options->slower_than_ns && probe->kind == PROBE_TRACEPOINT)
			return error_set(
				err, -EINVAL,
				"--slower-than times functions and system calls, and %s is neither",
				probe->name);
		snprintf(own[i].type, sizeof(own[i].type), "%s", probe->name);
		own[i].unit = options->slower_than_ns ? "nanoseconds" : kinds[probe->kind].unit;
		own[i].is_duration = options->slower_than_ns;
		own[i].is_probed = probe->kind == PROBE_USER_FUNCTION;
		/* The slowest calls would never fit in the time that the probes are on. */
		own[i].needs_every_call = own[i].is_probed && options->slower_than_ns;
		if (own[i].is_probed)
			continue;
		want_program(own, kinds[probe->kind].entry_program);
		if (options->slower_than_ns)
			want_program(own, kinds[probe->kind].return_program);
		settings->probes_kernel = true;
	}
	own->rate_hz = ASSUMED_RATE_HZ;
	settings->probe_period = options->event_period ?: 1;
	settings->slower_than_ns = options->slower_than_ns;
	settings->scratch_per_cpu++;
	settings->scratch_spares += SOURCE_SPARE_SLOTS;
	return 0;
}

/* Each CPU keeps some of the table's free entries to itself. */
static void size_maps(const struct source_context *context)
{
	const struct settings *settings = &context->plan->settings;

	if (settings->slower_than_ns)
		programs_size_map(context->programs, "calls",
				  OPEN_CALLS_MAX + 128 * settings->cpu_count);
}

/* Takes `event_fd`, which may be the failure to open one. */
static int attach_event(const struct source_context *context, uint32_t index, bool is_return,
			int event_fd, struct error *err)
{
	const struct probe *probe = &context->options->probes[index];
	const char *program =
		is_return ? kinds[probe->kind].return_program : kinds[probe->kind].entry_program;
	int ret;

	if (event_fd < 0)
		return event_fd;
	ret = programs_attach_event(context->programs, program, event_fd,
				    probe_cookie(probe->kind, index));
	return ret ? error_sys(err, ret, "cannot attach to %s", probe->name) : 0;
}

/* Either of a system call's two tracepoints stands for both. */
static int open_system_call(const char *name, const char *side, struct error *err)
{
	const char *own_side = strstr(name, ":sys_") + strlen(":sys_");
	char other[sizeof(((struct probe *)0)->name) + 8];

	snprintf(other, sizeof(other), "%.*s%s%s", (int)(own_side - name), name, side,
		 strchrnul(own_side, '_'));
	return tracepoint_open(other, err);
}

/* A return is attached before its entry, so that no call is begun that could not be ended. */
static int attach_tracepoint(const struct source_context *context, uint32_t index,
			     struct error *err)
{
	const char *name = context->options->probes[index].name;
	auto_close int named_fd = tracepoint_open(name, err);

	if (named_fd < 0 || !context->options->slower_than_ns)
		return attach_event(context, index, false, take_fd(named_fd), err);
	return attach_event(context, index, true, open_system_call(name, "exit", err), err)
		       ?: attach_event(context, index, false, open_system_call(name, "enter", err),
				       err);
}

static int attach_kernel_function(const struct source_context *context, uint32_t index,
				  struct error *err)
{
	const char *function = probe_function(&context->options->probes[index]);
	kernel_addr_vec addrs auto_vec = { 0 };
	int ret = kprobe_find(function, &addrs, err);

	if (!ret && addrs.len > 1 && !addrs.items[0])
		return error_set(
			err, -EPERM,
			"the kernel has %zu functions called %s, and hides their addresses",
			addrs.len, function);
	vec_for_each(addr, &addrs) {
		if (!ret && context->options->slower_than_ns)
			ret = attach_event(context, index, true,
					   kprobe_open(function, *addr, true, err), err);
		ret = ret
			      ?: attach_event(context, index, false,
					      kprobe_open(function, *addr, false, err), err);
	}
	return ret;
}

static int attach(const struct source_context *context, struct error *err)
{
	int ret = 0;

	for (uint32_t i = 0; !ret && i < context->options->probe_count; i++) {
		attach_fn *attach_kind = kinds[context->options->probes[i].kind].attach;

		ret = attach_kind ? attach_kind(context, i, err) : 0;
	}
	return ret;
}

static void stop(const struct source_context *context)
{
	for (const char *const *name = context->plan->sources[SOURCE_PROBE].programs; *name; name++)
		programs_detach(context->programs, *name);
}

static void forget(const struct source_context *context)
{
	programs_clear_map(context->programs, "calls");
}

const struct source probes_source = {
	.maps = (const char *const[]){ "calls", NULL },
	.is_wanted = is_wanted,
	.plan = plan_probes,
	.size_maps = size_maps,
	.attach = attach,
	.stop = stop,
	.forget = forget,
	.uprobe_programs = (const char *const[]){ USER_ENTRY_PROGRAM, USER_RETURN_PROGRAM, NULL },
	.expect_files = user_functions_expect_files,
	.choose_sites = user_functions_choose_sites,
	.check_sites = user_functions_check_sites,
};
