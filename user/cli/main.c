/* Picks the command, runs it, and turns its result into a line and an exit status. */
#include <fcntl.h>
#include <signal.h>

#include "cli/files/sink.h"
#include "cli/options/help.h"
#include "cli/options/invocation.h"
#include "cli/terminal/console.h"

/*
 * If a standard stream is closed, the next file opened would take its descriptor and get its
 * output. /dev/null holds the place, opened in the wrong direction so that using the stream still
 * fails.
 */
static void hold_standard_streams(void)
{
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0 &&
		    open("/dev/null", (fd == STDIN_FILENO ? O_WRONLY : O_RDONLY) | O_CLOEXEC) < 0)
			exit(STATUS_FAILED);
}

static void do_nothing(int signal_number UNUSED)
{
}

/* Failed writes are reported, not fatal. Unlike SIG_IGN, a handler is not passed on by exec. */
static void survive(int signal_number)
{
	if (signal(signal_number, do_nothing) == SIG_IGN)
		signal(signal_number, SIG_IGN);
}

static bool is_either(const char *word, const char *one, const char *other)
{
	return word && (!strcmp(word, one) || !strcmp(word, other));
}

static int run(struct invocation *call, char **words, struct error *err)
{
	const struct command *command = command_by_name("record");
	int ret;

	if (!words[0] || is_either(words[0], "-h", "--help")) {
		help_print_overview(words[0] ? stdout : stderr);
		return words[0] ? STATUS_DONE : STATUS_USAGE;
	}
	if (is_either(words[0], "-V", "--version") || !strcmp(words[0], "version")) {
		puts("kprof " KPROF_VERSION);
		return STATUS_DONE;
	}
	/* These two may come before the command. */
	for (; is_either(words[0], "-q", "-v") && words[1]; words++) {
		call->quiet |= words[0][1] == 'q';
		call->verbose |= words[0][1] == 'v';
	}
	if (words[0][0] != '-')
		command = command_by_name(*words++);
	if (!command)
		return help_refuse_command(words[-1], err);

	ret = invocation_parse(call, command, words, err);
	if (ret)
		return ret;
	if (call->help && command->brief) {
		help_print_brief(command, stdout);
		return STATUS_DONE;
	}
	if (call->help)
		return help_print_command(command, stdout);
	log_setup(console_level(call->quiet, call->verbose), console_log);
	return command->run(call, err);
}

int main(int argc, char **argv)
{
	struct invocation call with_cleanup(invocation_free) = { .argv = argv };
	struct error err = { 0 };
	int ret;

	hold_standard_streams();
	survive(SIGPIPE);
	survive(SIGXFSZ);
	log_setup(LOG_LEVEL_INFO, console_log);

	ret = run(&call, argv + (argc > 0), &err);
	if ((fflush(stdout) || ferror(stdout)) && !ret && !sink_lost_its_reader(STDOUT_FILENO))
		ret = sink_error(&err, errno ? -errno : -EIO, SINK_STDOUT);
	if (ret < 0 || (ret && err.text[0]))
		console_error(error_text(&err, ret));
	return ret < 0 ? STATUS_FAILED : ret;
}
