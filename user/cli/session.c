#include "cli/session.h"

#include <ctype.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/signalfd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "cli/console.h"
#include "cli/figure.h"

#define DEFAULT_HZ 99
#define DEFAULT_COMMAND_HZ 999
#define PROGRESS_MS 250
#define COMMAND_GRACE_MS 2000
/* sudo and timeout can deliver one signal twice, and that must not cost the profile. */
#define SAME_SIGNAL_NS NS_PER_SEC

static int check_target(const struct invocation *call, const struct session_args *args,
			struct error *err)
{
	const struct capture_target *target = &args->target;
	const char *command = call->operands.items[0];
	int kinds = (target->pids.len || target->tids.len) + !!target->cgroup + target->all;

	if (!kinds && !command)
		return usage_error(err, "nothing to sample: give -p PID, -t TID, --cgroup PATH, -a "
					"or -- COMMAND");
	if (command && isdigit(command[0]) && target->pids.len)
		return usage_error(err, "unexpected argument '%.200s': join PIDs with commas",
				   command);
	if (command && kinds && !target->all)
		return usage_error(err, "unexpected argument '%.200s': give a target or a command",
				   command);
	if (kinds > 1)
		return usage_error(err, "-p, --cgroup and -a exclude each other: give one");
	if (target->idle && !target->all)
		return usage_error(err, "--idle needs -a");
	if (args->sampling.user && !command)
		return usage_error(err, "--as needs a command to start: --as USER -- COMMAND");
	return 0;
}

static void name_target(struct session *session, const char *command)
{
	const struct capture_target *target = &session->options.capture.target;
	const u32_vec *ids = target->pids.len ? &target->pids : &target->tids;
	size_t more = target->pids.len + target->tids.len - 1;
	char *name = session->name, *text = session->description, path[32];
	const size_t size = sizeof(session->name), text_size = sizeof(session->description);

	if (ids->len) {
		snprintf(path, sizeof(path), "/proc/%u/comm", ids->items[0]);
		if (file_read_text(AT_FDCWD, path, name, size))
			snprintf(name, size, "process");
		snprintf(text, text_size, more ? "%s (%s %u) and %zu more" : "%s (%s %u)", name,
			 target->pids.len ? "PID" : "TID", ids->items[0], more);
	} else if (target->all) {
		snprintf(name, size, "all");
		snprintf(text, text_size, "every process");
	} else {
		const char *whole = target->cgroup ? target->cgroup : command;

		snprintf(name, size, "%s", *path_base(whole) ? path_base(whole) : "cgroup");
		snprintf(text, text_size, "%s%s", target->cgroup ? "cgroup " : "", whole);
	}
	text_clean_in_place(text);
	for (char *c = name; *c; c++)
		if (!isalnum((unsigned char)*c) && !strchr("+-.", *c))
			*c = '_';
}

int session_prepare(struct session *session, struct invocation *call,
		    const struct session_args *args, struct error *err)
{
	bool starts_target = call->operands.len && !args->target.all;
	int ret = check_target(call, args, err);

	session->options.capture.target = args->target;
	session->options.capture.target.from_exec = starts_target;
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
	session->command.argv = call->operands.len ? call->operands.items : NULL;
	session->command.user = args->sampling.user;
	session->argv = call->argv;
	session->duration_ns = args->sampling.duration_ns;
	name_target(session, call->operands.items[0]);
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
		 session->description, figure_time(now.elapsed_ns).text, of,
		 figure_count(now.samples).text, figure_count(now.lost).text);
	session_show(session, line);
}

/* Asked again: the command is killed if it still runs, and otherwise kprof gives up. */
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

/* Whether it asks to stop. */
static bool take_signal(struct session *session)
{
	struct signalfd_siginfo info;
	int number;

	if (read(session->signal_fd, &info, sizeof(info)) != sizeof(info))
		return false;
	number = (int)info.ssi_signo;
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
		if (take_signal(session) || fds[1].revents || fds[2].revents)
			break;
	}
}

static void *watch(void *ctx)
{
	struct session *session = ctx;
	struct pollfd fds[] = { { session->signal_fd, POLLIN, 0 },
				{ session->quit_fd, POLLIN, 0 } };
	sigset_t all;

	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, NULL);
	watch_sampling(session);
	recorder_stop(session->recorder);
	session_show(session, NULL);
	eventfd_write(session->stopped_fd, 1);
	while (!fds[1].revents)
		if (poll(fds, ARRAY_SIZE(fds), -1) > 0)
			take_signal(session);
	return NULL;
}

static bool is_ignored(int signal_number)
{
	struct sigaction action;

	return !sigaction(signal_number, NULL, &action) && action.sa_handler == SIG_IGN;
}

static int open_descriptors(struct session *session, sigset_t *old_mask)
{
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, SIGINT);
	sigaddset(&set, SIGTERM);
	if (!is_ignored(SIGHUP)) /* by nohup */
		sigaddset(&set, SIGHUP);
	if (session->shows_progress && !is_ignored(SIGTSTP))
		sigaddset(&set, SIGTSTP);
	pthread_sigmask(SIG_BLOCK, &set, old_mask);
	session->signal_fd = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
	session->stopped_fd = eventfd(0, EFD_CLOEXEC);
	session->quit_fd = eventfd(0, EFD_CLOEXEC);
	return MIN(session->signal_fd, MIN(session->stopped_fd, session->quit_fd)) < 0 ? neg_errno()
										       : 0;
}

static int hold_command(struct session *session, const sigset_t *mask, struct error *err)
{
	struct capture_target *target = &session->options.capture.target;
	struct child_options command = session->command;
	int ret;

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
	ret = -pthread_create(&session->watcher, NULL, watch, session);
	session->has_watcher = !ret;
	if (ret)
		child_signal(&session->child, SIGTERM);
	return ret ? error_sys(err, ret, "cannot start a thread") : 0;
}

/* As a shell would take it. */
static void add_quoted(struct buf *line, const char *word)
{
	const char *c = word;

	while (isalnum((unsigned char)*c) || (*c && strchr("%+,-./:=@_", *c)))
		c++;
	if (*word && !*c) {
		buf_puts(line, word);
		return;
	}
	buf_putc(line, '\'');
	for (c = word; *c; c++)
		buf_printf(line, *c == '\'' ? "'\\'%c" : "%c", *c);
	buf_putc(line, '\'');
}

static int add_command_line(struct profile *profile, const char *program,
			    const char *const *arguments, uint32_t *id)
{
	struct buf line auto_buf = { 0 };

	add_quoted(&line, program);
	for (; *arguments; arguments++) {
		buf_putc(&line, ' ');
		add_quoted(&line, *arguments);
	}
	return buf_status(&line) ?: profile_add_string(profile, line.data, id);
}

int session_take(struct session *session, struct profile **profile, struct error *err)
{
	struct profile *taken with_cleanup(profile_freep) = NULL;
	const char *const *command = session->command.argv;
	int ret = recorder_take(session->recorder, session->subscription, &taken, err);

	if (ret)
		return ret;
	if (command)
		ret = add_command_line(taken, command[0], command + 1, &taken->meta.target);
	else if (session->options.capture.target.pids.len == 1)
		ret = profile_add_string(taken, session->description, &taken->meta.target);
	if (ret || add_command_line(taken, "kprof", (const char *const *)session->argv + 1,
				    &taken->meta.command))
		return -ENOMEM;
	*profile = take_ptr(taken);
	return 0;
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
