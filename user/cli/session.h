/*
 * One run of the recorder from the command line, for `record` and `top`. A thread of its own stops
 * sampling at a signal, at the deadline or at the target's end, however slow naming is meanwhile.
 */
#pragma once

#include <pthread.h>

#include "cli/child.h"
#include "cli/files/arguments.h"
#include "cli/options/sampling.h"

struct session_args {
	struct capture_target target;
	struct sampling_args sampling;
	struct view_options view;
	struct symbol_args symbols;
	struct privacy_args privacy;
};

struct session {
	/* From session_prepare(). The caller may adjust these until session_start(). */
	struct recorder_options options;
	struct child_options command; /* argv is NULL if there is none */
	bool shows_progress;
	bool can_save;			   /* SIGUSR1 sets `is_save_due`, and does not end kprof */
	void (*before_abandon)(void *ctx); /* a second Ctrl-C is about to end kprof */
	void *ctx;

	struct target_label label;
	struct child child;
	struct recorder *recorder;
	struct subscription *subscription;
	int stopped_fd; /* readable once sampling has stopped */
	_Atomic bool is_save_due;

	/* Private. */
	char *const *argv;
	bool keeps_args;
	uint32_t held_pid; /* the target borrows it, as it does all its lists */
	uint64_t duration_ns, start_ns, deadline_ns, last_signal_ns;
	int signal_fd, quit_fd;
	pthread_t watcher;
	bool has_watcher;
	bool asked_command;	     /* kprof has signalled the command to end */
	bool ended_command;	     /* it did so at the deadline, and not for the user */
	_Atomic bool saw_end;	     /* sampling stopped because the target had ended */
	_Atomic int stop_signal;     /* that ended sampling, or 0 */
	_Atomic bool child_was_told; /* the terminal sent that signal to the command too */
};

#define SESSION_INIT                                                                               \
	((struct session){ .stopped_fd = -1, .child = CHILD_INIT, .signal_fd = -1, .quit_fd = -1 })

/* Checks the arguments, and starts nothing. The operands are the command to run. */
int session_prepare(struct session *session, struct invocation *call,
		    const struct session_args *args, struct error *err);

/* Returns once sampling has begun and the command runs; or an exit status, or -errno. */
int session_start(struct session *session, struct error *err);

/* Whether sampling has stopped, after waiting up to `timeout_ms` for that. */
bool session_wait(const struct session *session, int timeout_ms);

/* Replaces the live line, if there is one. NULL removes it. */
void session_show(const struct session *session, const char *line);

/* The samples since the last call, with as much of the command line as may be kept. */
int session_take(struct session *session, struct profile **profile, struct error *err);

/* Whether the target was a command, and was sampled until it ended by itself. */
bool session_ran_to_end(const struct session *session);

/*
 * Stops sampling, asks a started command that still runs to end, and gives it a moment. Take the
 * profile first: some names can be had only from a living process.
 */
void session_end_command(struct session *session);

/* After that: waits for the command, and returns the status to exit with; 0 without a command. */
int session_status(struct session *session);

void session_close(struct session *session);
