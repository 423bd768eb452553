/* kprof top: a live table of the hottest functions. */
#include <poll.h>
#include <stdatomic.h>

#include "base/clock.h"
#include "cli/files/autosave.h"
#include "cli/options/invocation.h"
#include "cli/session.h"
#include "cli/terminal/console.h"
#include "cli/terminal/figure.h"
#include "cli/terminal/summary.h"
#include "cli/top/saved.h"
#include "cli/top/screen.h"

#define TEND_NS (200 * NS_PER_MS)
#define WINDOW_PARTS_MAX 3600

struct top_args {
	struct session_args session;
	struct input_args input;
	uint64_t interval_ns, window_ns, rows;
};

struct top {
	struct invocation *call;
	const struct top_args *args;
	struct session session;
	struct recent window;
	struct top_snapshot snapshot;
	struct top_screen ui; /* its screen is NULL when tables are printed */
	uint64_t next_ns;     /* when the next profile is due */
	char title[256];
};

/* While the screen is up, the latest remark waits here. A log sink has no argument to hold it. */
static _Atomic(char *) remark;

static void keep_remark(enum log_level level UNUSED, const char *line)
{
	free(atomic_exchange(&remark, strdup(line)));
}

static void leave_screen(void *screen)
{
	screen_leave(screen);
}

static void close_screen(struct top *top)
{
	if (!top->ui.screen)
		return;
	screen_leave(top->ui.screen);
	log_setup(console_level(top->call->quiet, top->call->verbose), console_log);
	free(atomic_exchange(&remark, NULL));
}

static void top_close(struct top *top)
{
	session_close(&top->session);
	close_screen(top);
	top_screen_free(&top->ui);
	top_snapshot_free(&top->snapshot);
	recent_clear(&top->window);
}

static int take_snapshot(struct top *top, struct error *err)
{
	int ret = top_snapshot_take(&top->snapshot, &top->window, &top->ui.view, err);
	const struct health *health;

	if (ret)
		return ret;
	health = &top->snapshot.profile->health;
	snprintf(top->title, sizeof(top->title), "%.60s: %s samples in the last %s, %s lost",
		 top->session.label.description, figure_count(health->samples).text,
		 figure_time(health->sampling_ns).text, figure_count(health->lost).text);
	return top_list_build(&top->ui.list, &top->snapshot.functions);
}

static int refresh(struct top *top, struct error *err)
{
	struct profile *profile;
	int ret = session_take(&top->session, &profile, err);

	if (!ret)
		ret = recent_add(&top->window, profile);
	top->next_ns = MAX(top->next_ns + top->args->interval_ns,
			   monotonic_ns() + top->args->interval_ns / 2);
	return ret || top->ui.is_paused ? ret : take_snapshot(top, err);
}

static int print_table(struct top *top, struct error *err)
{
	int ret;

	printf("%s\n", top->title);
	ret = top_screen_print(&top->ui, top->snapshot.profile, (unsigned int)top->args->rows, err);
	putchar('\n');
	if (ret || !fflush(stdout))
		return ret;
	ret = neg_errno();
	return sink_lost_its_reader(STDOUT_FILENO) ? 0 : sink_error(err, ret, SINK_STDOUT);
}

/* A failure here is a message, and no reason to stop. */
static void save(struct top *top)
{
	struct outputs outputs with_cleanup(outputs_close) = { 0 };
	struct error err = { 0 };
	int ret = autosave_add(&outputs, top->session.label.name, &top->call->arena, &err);

	if (!ret)
		ret = outputs_write(&outputs, top->snapshot.profile, &top->args->session.view,
				    &err);
	if (ret)
		log_warn("%s", error_text(&err, ret));
}

/* 0, TOP_QUIT or -errno. */
static int handle_keys(struct top *top, struct error *err)
{
	auto_free char *line = NULL;

	for (int key; (key = screen_read_key(top->ui.screen)) != SCREEN_KEY_NONE;) {
		int ret = top_screen_press(&top->ui, key, &top->snapshot);

		if (ret == TOP_SAVE) {
			save(top);
		} else if (ret == TOP_FORGET) {
			recent_clear(&top->window);
			ret = take_snapshot(top, err);
		} else if (ret == TOP_RETAKE) {
			ret = top_snapshot_view(&top->snapshot, &top->ui.view, err)
				      ?: top_list_build(&top->ui.list, &top->snapshot.functions);
		}
		if (ret < 0 || ret == TOP_QUIT)
			return ret;
	}
	line = atomic_exchange(&remark, NULL);
	if (line)
		snprintf(top->ui.message, sizeof(top->ui.message), "%s", line);
	top_screen_draw(&top->ui, top->title, &top->snapshot);
	return 0;
}

/* Waits for a key, or for work. False once sampling has stopped or the terminal is gone. */
static bool wait_for_work(const struct top *top)
{
	struct pollfd fds[] = { { top->session.stopped_fd, POLLIN, 0 },
				{ top->ui.screen ? STDIN_FILENO : -1, POLLIN, 0 } };
	uint64_t now = monotonic_ns();
	struct timespec wait = timespec_of(MIN(MAX(top->next_ns, now) - now, TEND_NS));

	ppoll(fds, ARRAY_SIZE(fds), &wait, NULL);
	return !fds[0].revents && !(fds[1].revents & ~POLLIN);
}

static int watch(struct top *top, struct error *err)
{
	int ret = take_snapshot(top, err);

	/* A screen should not start blank for long. */
	top->next_ns = monotonic_ns() + (top->ui.screen ? MIN(top->args->interval_ns, 2 * TEND_NS)
							: top->args->interval_ns);
	while (!ret) {
		if (top->ui.screen)
			ret = handle_keys(top, err);
		if (ret || !wait_for_work(top) || sink_lost_its_reader(STDOUT_FILENO))
			break;
		ret = recorder_tend(top->session.recorder, err);
		if (ret || monotonic_ns() < top->next_ns)
			continue;
		ret = refresh(top, err);
		if (!ret && !top->ui.screen)
			ret = print_table(top, err);
	}
	return MIN(ret, 0);
}

static int open_screen(struct top *top, struct error *err)
{
	int ret;

	if (!top_screen_is_possible())
		return 0;
	ret = screen_new(&top->ui.screen, err);
	if (ret)
		return ret;
	log_setup(LOG_LEVEL_INFO, keep_remark);
	top->session.before_abandon = leave_screen;
	top->session.ctx = top->ui.screen;
	top->session.command.no_streams = true;
	return 0;
}

static int run_live(struct invocation *call, struct error *err)
{
	const struct top_args *args = call->args;
	struct top top with_cleanup(top_close) = { call, args, .session = SESSION_INIT,
						   .window.length_ns = args->window_ns };
	int ret = session_prepare(&top.session, call, &args->session, err);

	if (!ret && args->window_ns / args->interval_ns > WINDOW_PARTS_MAX)
		ret = usage_error(err, "--window may be at most %d times --interval",
				  WINDOW_PARTS_MAX);
	top.ui.view = view_options_for_people(args->session.view);
	top.session.command.stdout_to_stderr = true;
	if (!ret)
		ret = open_screen(&top, err);
	if (!ret)
		ret = session_start(&top.session, err);
	if (!ret)
		ret = watch(&top, err);
	if (ret)
		return ret;
	/* The last table stays behind, in the terminal's history. */
	recorder_stop(top.session.recorder);
	close_screen(&top);
	ret = refresh(&top, err);
	session_end_command(&top.session);
	if (!ret)
		ret = print_table(&top, err);
	if (!ret && top.ui.screen)
		summary_print(top.snapshot.profile, &args->session.view,
			      &top.session.options.capture);
	return ret ? ret : session_status(&top.session);
}

static int run_saved(struct invocation *call, struct error *err)
{
	struct top_args *args = call->args;
	const struct session_args *session = &args->session;
	struct inputs inputs with_cleanup(inputs_close) = { 0 };

	if (call->operands.len > 1)
		return usage_error(err, "unexpected argument '%.200s': top shows one profile",
				   call->operands.items[1]);
	args->input.privacy = session->privacy;
	return inputs_open(&inputs, call, &args->input, &session->view, &session->symbols, err)
		       ?: top_browse(&inputs, call->operands.items[0], (unsigned int)args->rows,
				     err);
}

static int run_top(struct invocation *call, struct error *err)
{
	const char *stray = invocation_given(call, &input_group);

	if (call->has_input)
		stray = invocation_given(call, &target_group)
				?: invocation_given(call, &sampling_group);
	if (stray)
		return usage_error(err, "--%s is %sfor a saved profile", stray,
				   call->has_input ? "not " : "");
	return call->has_input ? run_saved(call, err) : run_live(call, err);
}

static const struct option_spec top_specs[] = {
	{ "interval", 0, "TIME", "between updates: 1s",
	  OPTION_DURATION(struct top_args, interval_ns), .min = 100 * NS_PER_MS },
	{ "window", 0, "TIME", "how much of the past is shown: 10s",
	  OPTION_DURATION(struct top_args, window_ns), .min = 100 * NS_PER_MS },
	{ "rows", 'n', "N", "functions in a printed table: 15",
	  OPTION_NUMBER(struct top_args, rows), .min = 1, .max = INT32_MAX },
	{ 0 },
};

static const struct option_group top_group = { "Display", top_specs };

static const struct option_use top_options[] = {
	{ .group = &top_group },
	{ &target_group, offsetof(struct top_args, session.target), NULL },
	{ &sampling_group, offsetof(struct top_args, session.sampling), NULL },
	{ &view_group, offsetof(struct top_args, session.view),
	  "user-only kernel-only threads pids lines no-inline no-runtime runtime no-demangle plain "
	  "focus ignore" },
	{ &input_group, offsetof(struct top_args, input), NULL },
	{ &privacy_group, offsetof(struct top_args, session.privacy), NULL },
	{ &symbol_group, offsetof(struct top_args, session.symbols), NULL },
	{ 0 },
};

static const struct command_example top_examples[] = {
	{ "sudo kprof top -a", "the whole host" },
	{ "sudo kprof top -p 1234 --wall", "one process, with its waits" },
	{ "sudo kprof top -p 1234 --interval 5 >log", "a table every five seconds" },
	{ "kprof top run.pb.zst", "browse a saved profile" },
	{ 0 },
};

const struct command top_command = {
	.name = "top",
	.summary = "a live table of the hottest functions",
	.usage = "-p PID | -t TID | --cgroup PATH | -a [options]\n[options] -- COMMAND "
		 "[ARG...]\nINPUT [options]",
	.description =
		"Shows the functions that were hottest in the recent past. A pipe or file gets a "
		"plain table at each interval. On a terminal, a started command has no input or "
		"output. An INPUT is a saved profile, as for kprof report.\n"
		"Keys: the arrows, j, k, Page Up, Page Down, Home and End move. Enter opens a "
		"function's callers and callees, and Esc goes back. s sorts by self or total time. "
		"r shows or hides a runtime's own frames. t shows the next of several sources. / "
		"filters by name or module. p or Space pauses the display. w saves the samples "
		"that are shown as kprof-NAME-TIME.html and .pb.zst. z forgets the past. q quits.",
	.examples = top_examples,
	.options = top_options,
	.args_size = sizeof(struct top_args),
	.defaults = &(const struct top_args){ .interval_ns = NS_PER_SEC,
					      .window_ns = 10 * NS_PER_SEC,
					      .rows = 15 },
	.max_operands = SIZE_MAX,
	.runs_program = true,
	.is_input = top_is_input,
	.run = run_top,
};
