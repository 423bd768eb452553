/* kprof record: sample, then write a profile. */
#include <inttypes.h>
#include <stdatomic.h>

#include "base/clock.h"
#include "base/log.h"
#include "cli/files/autosave.h"
#include "cli/files/stats.h"
#include "cli/recent.h"
#include "cli/session.h"
#include "cli/terminal/figure.h"
#include "cli/terminal/summary.h"
#include "profile/inventory.h"

#define TEND_MS 200  /* between calls of recorder_tend() */
#define LAST_PARTS 8 /* --last keeps its time in this many profiles, and one more */

struct record_args {
	struct session_args session;
	struct output_args output;
	text_vec group_by;
	const char *stats;
	uint64_t last_ns;
	bool no_timeline;
};

struct record {
	struct invocation *call;
	const struct record_args *args;
	struct session session;
	struct outputs outputs;
	struct sink *stats;
	struct recent last;
	uint64_t taken_ns; /* when its latest part was */
	bool by_default;   /* a table on the terminal, and files that kprof named */
};

static void record_close(struct record *record)
{
	session_close(&record->session);
	outputs_close(&record->outputs);
	sink_free(record->stats);
	recent_clear(&record->last);
}

static int open_stats(struct record *record, struct error *err)
{
	const char *path = record->args->stats;
	int ret = sink_open(path, &record->stats, err);

	if (ret)
		return ret;
	vec_for_each(output, &record->outputs.list)
		if (sink_same_file(output->sink, record->stats))
			return usage_error(err,
					   "--stats and the profile both go to %.600s: name "
					   "another file with -o",
					   path);
	return 0;
}

static int protect_inputs(const struct record *record, struct error *err)
{
	const struct symbol_args *symbols = &record->args->session.symbols;
	const char *program = record->call->operands.items[0];
	/* A program without a slash is not in this directory, but on the PATH. */
	const char *const inputs[] = { symbols->kallsyms, symbols->vmlinux,
				       program && strchr(program, '/') ? program : NULL };
	int ret = 0;

	for (size_t i = 0; !ret && i < ARRAY_SIZE(inputs); i++) {
		ret = outputs_protect_input(&record->outputs, inputs[i], err);
		if (!ret && record->stats)
			ret = output_protect_input(record->stats, inputs[i], err);
	}
	return ret;
}

static int open_outputs(struct record *record, struct error *err)
{
	const struct record_args *args = record->args;
	int ret = outputs_open(&record->outputs, &args->output, err);

	record->by_default =
		!args->output.paths.len && !args->output.format && isatty(STDOUT_FILENO);
	if (!ret && record->by_default)
		ret = autosave_add(&record->outputs, record->session.label.name,
				   &record->call->arena, err);
	if (!ret && args->stats)
		ret = open_stats(record, err);
	return ret ?: protect_inputs(record, err);
}

/* Formats with a use for lines and inlined calls, whatever the view is. */
static bool keeps_detail(const struct outputs *outputs)
{
	vec_for_each(output, &outputs->list)
		if (output->format->is_binary || !strcmp(output->format->name, "html"))
			return true;
	return false;
}

static bool shows_times(const struct outputs *outputs)
{
	vec_for_each(output, &outputs->list)
		if (output->format->has_times)
			return true;
	return false;
}

/*
 * The recorder gets a task's final CPU time only some time after the task was reaped. For a brief
 * program the missing part is large, so the command's own rusage is used if that is more.
 */
static void complete_cpu_time(const struct session *session, struct health *health)
{
	const struct capture_target *target = &session->options.capture.target;

	if (target->from_exec && !target->no_children && health->target_cpu_ns)
		health->target_cpu_ns = MAX(health->target_cpu_ns, child_cpu_ns(&session->child));
}

static int add_to_last(struct record *record, struct error *err)
{
	struct profile *profile;

	record->taken_ns = monotonic_ns();
	return session_take(&record->session, &profile, err) ?: recent_add(&record->last, profile);
}

/* Writes the recent past beside the outputs, under new names. */
static int save_last(struct record *record, struct error *err)
{
	struct arena paths with_cleanup(arena_free) = { 0 };
	struct outputs outputs with_cleanup(outputs_close) = { 0 };
	struct profile *profile with_cleanup(profile_freep) = NULL;
	int ret = add_to_last(record, err) ?: recent_sum(&record->last, &profile, err);

	if (!ret && !record->by_default)
		ret = autosave_add_beside(&outputs, &record->outputs, &paths, err);
	if (!ret && !outputs.list.len)
		ret = autosave_add(&outputs, record->session.label.name, &paths, err);
	session_show(&record->session, NULL);
	return ret ?: outputs_write(&outputs, profile, &record->args->session.view, err);
}

/* A failure here is a message, and no reason to stop. */
static void tend_last(struct record *record)
{
	struct error err = { 0 };
	int ret = 0;

	if (atomic_exchange(&record->session.is_save_due, false))
		ret = save_last(record, &err);
	else if (monotonic_ns() - record->taken_ns >= record->last.length_ns / LAST_PARTS)
		ret = add_to_last(record, &err);
	if (ret)
		log_warn("%s", error_text(&err, ret));
}

static int take_all(struct record *record, struct profile **profile, struct error *err)
{
	struct session *session = &record->session;
	int ret;

	if (record->last.length_ns) {
		tend_last(record);
		return add_to_last(record, err) ?: recent_sum(&record->last, profile, err);
	}
	ret = session_take(session, profile, err);
	if (!ret) {
		complete_cpu_time(session, &(*profile)->health);
		(*profile)->meta.whole_runs = session_ran_to_end(session);
	}
	return ret;
}

/* Uprobes that must see every call are given up if they cost too much, or if they cannot. */
static bool has_given_up_probes(const struct record *record)
{
	struct recorder_progress progress;

	recorder_get_progress(record->session.recorder, &progress);
	return progress.needed_percent || progress.unseen_free.cause;
}

static int sample(struct record *record, struct profile **profile, struct error *err)
{
	const struct view_options *view = &record->args->session.view;
	struct session *session = &record->session;
	bool tends = true;
	int ret;

	session->shows_progress = true;
	session->command.stdout_to_stderr =
		outputs_use_stdout(&record->outputs) || (record->stats && record->stats->is_stdout);
	session->options.resolver.no_packages =
		record->call->quiet && !keeps_detail(&record->outputs);
	session->options.resolver.no_dwarf =
		view->no_inline && !view->lines && !keeps_detail(&record->outputs);
	record->last.length_ns = record->args->last_ns;
	session->can_save = record->args->last_ns;
	session->options.timeline =
		!record->args->no_timeline && (session->can_save || shows_times(&record->outputs));
	ret = session_start(session, err);
	if (ret)
		return ret;
	record->taken_ns = monotonic_ns();
	if (session->can_save)
		log_info("Keeping the last %s. To save that and go on, run kill -USR1 %d",
			 figure_time(record->last.length_ns).text, getpid());
	while (!session_wait(session, TEND_MS) && !has_given_up_probes(record)) {
		struct error why = { 0 };

		/* A started command runs to its end, even if nobody will read its profile. */
		if (!session->command.argv && !record->stats &&
		    outputs_are_unread(&record->outputs))
			break;
		/* What has been sampled may still be worth having. */
		ret = tends ? recorder_tend(session->recorder, &why) : 0;
		if (ret) {
			log_warn("%s", error_text(&why, ret));
			tends = false;
		}
		if (record->last.length_ns)
			tend_last(record);
	}
	recorder_stop(session->recorder);
	session_show(session, "Naming frames...");
	ret = take_all(record, profile, err);
	session_show(session, NULL);
	session_end_command(session);
	return ret;
}

/* A disk that filled up or a directory that went away must not cost the run. */
static void rescue(struct record *record, const struct profile *profile, struct error *err)
{
	const char *path =
		autosave_rescue(profile, record->session.label.name, &record->call->arena);
	struct error failure = *err;

	if (path)
		error_format(err, "%s. The profile is safe: kprof report %s", failure.text, path);
}

static void warn_of_dropped_sources(const struct outputs *outputs, const struct profile *profile)
{
	vec_for_each(output, &outputs->list)
		if (format_has_all_sources(output->format))
			return;
	if (profile_source_count(profile) > 1)
		log_warn("the output holds only %s: to keep every source, add -o run.pb.zst",
			 profile_string(profile, profile_main_source(profile)->type));
}

static void warn_of_missing_labels(const text_vec *keys, const struct profile *profile)
{
	struct inventory inventory with_cleanup(inventory_free) = { 0 };

	if (!keys->len || !profile->samples.len || inventory_add_labels_of(&inventory, profile))
		return;
	vec_for_each(key, keys) {
		struct buf text auto_buf = { 0 };

		if (inventory_lacks_key(&inventory, *key, &text))
			log_warn("--group-by %.200s: %s", *key, buf_str(&text));
	}
}

static int write_results(struct record *record, const struct profile *profile, struct error *err)
{
	const struct view_options *view = &record->args->session.view;
	int ret = 0;

	if (profile->health.samples || profile->total_weight || !record->by_default)
		ret = outputs_write(&record->outputs, profile, view, err);
	if (ret < 0 && ret != -EPIPE)
		rescue(record, profile, err);
	if (record->stats) {
		int stats_ret = stats_print(&profile->health, record->stats->stream)
					?: sink_commit(record->stats, ret ? NULL : err);

		ret = ret ? ret : stats_ret;
	}
	if (ret)
		return ret;
	warn_of_dropped_sources(&record->outputs, profile);
	warn_of_missing_labels(&record->args->group_by, profile);
	summary_print(profile, view, &record->session.options.capture);
	return view_args_warn_if_empty(view, profile, err);
}

/* What other sources have sampled is still written. */
static int give_up_probes(struct record *record, const struct profile *profile, struct error *err)
{
	static const char *const unseen_frees[] = {
		[UNSEEN_FREE_REUSED] =
			"frees blocks with no call that can be probed, as when free is inlined",
		[UNSEEN_FREE_INLINED] = "has its allocator built in with link-time optimisation, "
					"which can inline free",
		[UNSEEN_FREE_WHOLESALE] =
			"destroyed a whole heap or arena, with no free for each block",
	};
	const int ret = profile->samples.len ? write_results(record, profile, err) : 0;
	struct recorder_progress progress;

	if (ret)
		return ret;
	recorder_get_progress(record->session.recorder, &progress);
	if (progress.unseen_free.cause)
		return error_set(err, -ECANCELED,
				 "--leaks must see every free, but process %u %s, so the run was "
				 "stopped and no leaks are reported",
				 progress.unseen_free.pid,
				 unseen_frees[progress.unseen_free.cause]);
	if (!record->session.options.capture.leaks)
		return error_set(
			err, -ECANCELED,
			"--slower-than must time every call, which slows this target too much, so "
			"the run was stopped: to allow that, give --max-overhead %" PRIu64,
			progress.needed_percent);
	return error_set(err, -ECANCELED,
			 "--leaks must see every free, which slows this target by over %" PRIu64
			 "%%, so the run was stopped and no leaks are reported: raise the limit "
			 "with --max-overhead %" PRIu64,
			 record->session.options.capture.max_overhead_percent
				 ?: PROBING_PERCENT_DEFAULT,
			 progress.needed_percent);
}

static int run_record(struct invocation *call, struct error *err)
{
	struct record record with_cleanup(record_close) = { call, call->args,
							    .session = SESSION_INIT };
	struct profile *profile with_cleanup(profile_freep) = NULL;
	struct record_args *args = call->args;
	int ret;

	args->session.sampling.has_one_end = !args->last_ns;
	args->session.view.group_by = args->group_by.items;
	args->session.view.group_by_count = args->group_by.len;
	ret = session_prepare(&record.session, call, &args->session, err);
	if (!ret)
		ret = open_outputs(&record, err);
	if (!ret)
		ret = sample(&record, &profile, err);
	if (!ret)
		ret = (has_given_up_probes(&record) ? give_up_probes : write_results)(&record,
										      profile, err);
	return ret ? ret : session_status(&record.session);
}

static const struct option_spec health_specs[] = {
	{ "stats", 0, "FILE", "write the run's health as JSON",
	  OPTION_FILE(struct record_args, stats) },
	{ 0 },
};

static const struct option_group health_group = { "Health", health_specs };

static const struct option_spec time_specs[] = {
	{ "last", 0, "TIME", "keep only the latest TIME; SIGUSR1 saves that, and sampling goes on",
	  OPTION_DURATION(struct record_args, last_ns), .min = 100 * NS_PER_MS },
	{ "no-timeline", 0, NULL, "keep no sample's time",
	  OPTION_FLAG(struct record_args, no_timeline) },
	{ 0 },
};

static const struct option_group time_group = { "Time", time_specs };

static const struct option_spec label_specs[] = {
	{ "group-by", 0, "KEY",
	  "add a root frame KEY=VALUE, such as service_name with -a; may be repeated",
	  OPTION_TEXTS(struct record_args, group_by) },
	{ 0 },
};

static const struct option_group label_group = { "Labels", label_specs };

static const struct option_use record_options[] = {
	{ &target_group, offsetof(struct record_args, session.target), NULL },
	{ &sampling_group, offsetof(struct record_args, session.sampling), NULL },
	{ &time_group, 0, NULL },
	{ &output_group, offsetof(struct record_args, output), NULL },
	{ &health_group, 0, NULL },
	{ &privacy_group, offsetof(struct record_args, session.privacy), NULL },
	{ &view_group, offsetof(struct record_args, session.view), NULL },
	{ &label_group, 0, NULL },
	{ &symbol_group, offsetof(struct record_args, session.symbols), NULL },
	{ 0 },
};

static const struct command_example record_examples[] = {
	{ "sudo kprof -- ./app --flag", "run a command" },
	{ "sudo kprof -p 1234 -d 10 -o app.svg", "a flame graph of ten seconds" },
	{ "sudo kprof -a -d 30 -o host.pb.zst", "everything, for kprof report" },
	{ "sudo kprof -p 1234 --leaks -d 60", "what a minute leaves allocated" },
	{ "sudo kprof -p 1234 --wall --threads", "where each thread waits" },
	{ "sudo kprof -p 1234 -e cpu-clock --resident", "CPU time, and what makes it grow" },
	{ "sudo kprof -a -e syscalls:sys_enter_fsync --slower-than 10ms", "who waits for a disk" },
	{ 0 },
};

const struct command record_command = {
	.name = "record",
	.summary = "sample, then write a profile (the default command)",
	.usage = "-p PID | --name NAME | --unit UNIT | -a | ... [options]\n[options] -- COMMAND "
		 "[ARG...]",
	.description =
		"Samples the target until Ctrl-C, the end of -d, or the target's own end. A "
		"command is sampled with its descendants from its first instruction, and its exit "
		"status is passed on. With -a and a command, every process is sampled while it "
		"runs.\n"
		"Without -o and -f, a pipe or file gets folded stacks. A terminal gets a table, "
		"and kprof saves kprof-NAME-TIME.html and .pb.zst.",
	.brief =
		"Usage: sudo kprof [record] [options] TARGET    such as: sudo kprof -p 1234 -d 10\n"
		"Target:\n"
		"  -p PID              a process, with its threads and descendants\n"
		"  --name NAME         every process of a program; or --unit, --container\n"
		"  -a                  the whole host\n"
		"  -- COMMAND [ARG...] a command, from its first instruction\n"
		"What is measured, in place of CPU time:\n"
		"  --wall              time on a CPU and time waiting; --off-cpu: waiting alone\n"
		"  --wakers            with either, who ended each wait\n"
		"  --resident          bytes by which the process grows\n"
		"  --alloc, --leaks    bytes that it allocates; those that it does not free\n"
		"  -e EVENT            hits of syscalls:sys_enter_fsync, uprobe:FUNCTION, ...\n"
		"When:\n"
		"  -d TIME             stop after 10, 500ms or 2m; without it, at Ctrl-C\n"
		"  -F HZ               samples a second: 99, or 999 for a command\n"
		"  --last TIME         keep only the latest TIME, and save that at SIGUSR1\n"
		"Output (a terminal gets a table and a saved report, a pipe folded stacks):\n"
		"  -o FILE             .html, .svg, .pb.gz, or .pb.zst for kprof report and diff\n"
		"  -f tree             the call tree; --callers FUNCTION: one function's callers\n"
		"  --threads, --lines  tell threads apart; tell source lines apart\n",
	.examples = record_examples,
	.options = record_options,
	.args_size = sizeof(struct record_args),
	.max_operands = SIZE_MAX,
	.runs_program = true,
	.run = run_record,
};
