#include "cli/session.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/signalfd.h>
#include <sys/utsname.h>

#include "agent/labeller.h"
#include "base/clock.h"
#include "base/thread.h"
#include "cli/stop_signals.h"
#include "cli/terminal/console.h"
#include "cli/terminal/figure.h"
#include "cli/terminal/shell.h"

#define DEFAULT_HZ 99
#define DEFAULT_COMMAND_HZ 999
#define PROGRESS_MS 250
#define COMMAND_GRACE_MS 2000
/* sudo and timeout can deliver one signal twice, and that must not cost the profile. */
#define SAME_SIGNAL_NS NS_PER_SEC

int session_prepare(struct session *session, struct invocation *call,
		    const struct session_args *args, struct error *err)
{
	const char *program = call->operands.items[0];
	bool starts_target = program && !args->target.all;
	int ret = target_args_check(&args->target, program, err);

	if (!ret && args->sampling.user && !program)
		return usage_error(err, "--as needs a command to start: --as USER -- COMMAND");
	session->options.capture.target = args->target;
	session->options.capture.target.from_exec = starts_target;
	if (!ret)
		ret = target_args_resolve(call, &session->options.capture.target, "", err);
	session->options.label_cgroup = args->target.all;
	if (!ret)
		ret = view_args_check(&args->view, err);
	if (!ret)
		ret = sampling_args_get(&args->sampling,
					starts_target ? DEFAULT_COMMAND_HZ : DEFAULT_HZ,
					&session->options, err);
	if (!ret)
		ret = symbol_args_get(call, &args->symbols, &session->options.resolver.sources,
				      err);
	if (ret)
		return ret;
	session->options.capture.kernel_only = args->view.kernel_only;
	session->command.argv = program ? call->operands.items : NULL;
	session->command.user = args->sampling.user;
	session->argv = call->argv;
	session->keeps_args = args->privacy.keep_args;
	session->duration_ns = args->sampling.duration_ns;
	session->label = target_args_label(&args->target, program);
	return 0;
}

static bool is_readable(int fd, int timeout_ms)
{
	return poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, timeout_ms) > 0;
}

bool session_wait(const struct session *session, int timeout_ms)
{
	return is_readable(session->stopped_fd, timeout_ms);
}

void session_show(const struct session *session, const char *line)
{
	if (!session->shows_progress)
		return;
	if (!session->command.argv)
		console_status(line);
	else if (!line || monotonic_ns() - session->start_ns >= NS_PER_SEC)
		console_footer(line);
}

static void show_progress(struct session *session)
{
	struct recorder_progress now;
	char line[320], of[40] = "";

	recorder_get_progress(session->recorder, &now);
	if (session->duration_ns)
		snprintf(of, sizeof(of), " of %s", figure_time(session->duration_ns).text);
	snprintf(line, sizeof(line), "Sampling %.40s: %s%s, %s samples, %s lost. Ctrl-C stops.",
		 session->label.description, figure_time(now.elapsed_ns).text, of,
		 figure_count(now.samples).text, figure_count(now.lost).text);
	session_show(session, line);
}

/* A second stop signal kills the command if that still runs, and otherwise ends kprof at once. */
static void insist(struct session *session, int signal_number)
{
	session->last_signal_ns = monotonic_ns();
	if (session->child.pid && !is_readable(session->child.ended_fd, 0)) {
		child_signal(&session->child, SIGKILL);
		return;
	}
	if (session->before_abandon)
		session->before_abandon(session->ctx);
	_exit(STATUS_SIGNAL + signal_number);
}

/* Handles a pending signal, if there is one, and returns whether it asks to stop. */
static bool take_signal(struct session *session)
{
	struct signalfd_siginfo info;
	int number;

	if (read(session->signal_fd, &info, sizeof(info)) != sizeof(info))
		return false;
	number = (int)info.ssi_signo;
	if (number == SIGUSR1) {
		session->is_save_due = true;
		return false;
	}
	session_show(session, NULL);
	if (number == SIGTSTP) {
		kill(getpid(), SIGSTOP);
		return false;
	}
	if (!session->stop_signal) {
		session->last_signal_ns = monotonic_ns();
		session->child_was_told = info.ssi_code == SI_KERNEL && number == SIGINT;
		session->stop_signal = number;
	} else if (number != SIGHUP && monotonic_ns() - session->last_signal_ns > SAME_SIGNAL_NS) {
		insist(session, number);
	}
	return true;
}

static void watch_sampling(struct session *session)
{
	int ended_fd =
		session->child.pid ? session->child.ended_fd : recorder_ended_fd(session->recorder);
	struct pollfd fds[] = { { session->signal_fd, POLLIN, 0 },
				{ session->quit_fd, POLLIN, 0 },
				{ ended_fd, POLLIN, 0 } };

	for (uint64_t now; (now = monotonic_ns()) < session->deadline_ns;) {
		struct timespec wait =
			timespec_of(MIN(session->deadline_ns - now, PROGRESS_MS * NS_PER_MS));

		if (session->shows_progress)
			show_progress(session);
		ppoll(fds, ARRAY_SIZE(fds), &wait, NULL);
		if (take_signal(session) || fds[1].revents)
			break;
		session->saw_end = fds[2].revents;
		if (session->saw_end)
			break;
	}
}

/* The watcher thread. After sampling it goes on reading signals, so that a second one can end
 * kprof. */
static void *watch(void *ctx)
{
	struct session *session = ctx;
	struct pollfd fds[] = { { session->signal_fd, POLLIN, 0 },
				{ session->quit_fd, POLLIN, 0 } };

	watch_sampling(session);
	recorder_stop(session->recorder);
	session_show(session, NULL);
	eventfd_write(session->stopped_fd, 1);
	while (!fds[1].revents)
		if (poll(fds, ARRAY_SIZE(fds), -1) > 0)
			take_signal(session);
	return NULL;
}

static int open_descriptors(struct session *session, sigset_t *old_mask)
{
	session->signal_fd = stop_signals_open((session->shows_progress ? SIGNALS_SUSPEND : 0) |
						       (session->can_save ? SIGNALS_SAVE : 0),
					       old_mask);
	if (session->signal_fd < 0)
		return session->signal_fd;
	session->stopped_fd = eventfd(0, EFD_CLOEXEC);
	session->quit_fd = eventfd(0, EFD_CLOEXEC);
	return session->stopped_fd < 0 || session->quit_fd < 0 ? neg_errno() : 0;
}

static int hold_command(struct session *session, const sigset_t *mask, struct error *err)
{
	struct capture_target *target = &session->options.capture.target;
	struct child_options command = session->command;
	int ret;

	session->options.command = command.argv;
	command.mask = mask;
	ret = child_hold(&session->child, &command, err);
	session->held_pid = (uint32_t)session->child.pid;
	if (target->from_exec)
		target->pids = (u32_vec){ &session->held_pid, 1, 1 };
	return ret;
}

int session_start(struct session *session, struct error *err)
{
	sigset_t old_mask;
	int ret;

	session->shows_progress &= console_of(STDERR_FILENO).can_redraw;
	ret = open_descriptors(session, &old_mask);
	if (ret)
		return error_sys(err, ret, "cannot wait for signals");
	if (session->command.argv)
		ret = hold_command(session, &old_mask, err);
	if (!ret)
		ret = recorder_start(&session->options, &session->recorder, &session->subscription,
				     err);
	if (!ret && session->command.argv)
		ret = child_release(&session->child, err);
	if (ret)
		return ret;
	session->start_ns = monotonic_ns();
	session->deadline_ns =
		session->duration_ns ? session->start_ns + session->duration_ns : UINT64_MAX;
	ret = thread_start(&session->watcher, "kprof-watch", watch, session, err);
	session->has_watcher = !ret;
	if (ret)
		child_signal(&session->child, SIGTERM);
	return ret;
}

/* Says what was sampled, where the command line tells more than the recorder knows. */
static int describe_target(const struct session *session, struct profile *profile)
{
	const struct capture_target *target = &session->options.capture.target;
	struct buf text auto_buf = { 0 };

	if (session->command.argv && target->all)
		buf_printf(&text, "%s" ARGUMENTS_DURING,
			   profile_string(profile, profile->meta.target));
	if (session->command.argv)
		shell_add_words(&text, session->command.argv);
	else if (target->pids.len == 1)
		buf_puts(&text, session->label.description);
	else
		return 0;
	return buf_status(&text) ?: profile_add_string(profile, text.data, &profile->meta.target);
}

static int describe_command(const struct session *session, struct profile *profile)
{
	struct buf text auto_buf = { 0 };

	buf_puts(&text, "kprof ");
	shell_add_words(&text, (const char *const *)session->argv + 1);
	return buf_status(&text) ?: profile_add_string(profile, text.data, &profile->meta.command);
}

/* A whole host gets the labels that the agent would give it. */
static int label_services(struct profile **profile, struct error *err)
{
	struct utsname system = { 0 };

	uname(&system);
	return labeller_apply(&(struct labeller){ .host = system.nodename, .node_root = "" },
			      profile, err);
}

int session_take(struct session *session, struct profile **profile, struct error *err)
{
	struct profile *taken with_cleanup(profile_freep) = NULL;
	int ret = recorder_take(session->recorder, session->subscription, &taken, err);

	if (!ret && session->options.label_cgroup)
		ret = label_services(&taken, err);
	if (!ret)
		ret = describe_target(session, taken) ?: describe_command(session, taken);
	if (!ret && session->command.argv && !session->keeps_args)
		ret = arguments_hide(taken);
	if (!ret)
		*profile = take_ptr(taken);
	return ret;
}

bool session_ran_to_end(const struct session *session)
{
	return session->options.capture.target.from_exec && session->saw_end &&
	       child_wait(&session->child) < STATUS_SIGNAL;
}

void session_end_command(struct session *session)
{
	const struct child *child = &session->child;

	recorder_stop(session->recorder);
	if (!child->pid || session->asked_command || is_readable(child->ended_fd, 0))
		return;
	session->asked_command = true;
	session->ended_command = !session->stop_signal;
	if (!session->child_was_told)
		child_signal(child, session->stop_signal ? session->stop_signal : SIGTERM);
	is_readable(child->ended_fd, COMMAND_GRACE_MS);
}

int session_status(struct session *session)
{
	const struct child *child = &session->child;
	int status;

	if (!child->pid)
		return 0;
	if (!is_readable(child->ended_fd, 0))
		log_info("Waiting for %s (PID %d) to end. Ctrl-C%s kills it.", child->name,
			 child->pid, session->stop_signal ? "" : ", twice,");
	status = child_wait(child);
	/* That kprof ended it when the time was up is no failure of the command. */
	return session->ended_command && status == STATUS_SIGNAL + SIGTERM ? 0 : status;
}

void session_close(struct session *session)
{
	if (session->has_watcher) {
		session_end_command(session);
		eventfd_write(session->quit_fd, 1);
		pthread_join(session->watcher, NULL);
	}
	recorder_freep(&session->recorder);
	child_close(&session->child);
	close_fd(&session->signal_fd);
	close_fd(&session->stopped_fd);
	close_fd(&session->quit_fd);
}
