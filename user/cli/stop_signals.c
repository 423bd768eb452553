#include "cli/stop_signals.h"

#include <sys/signalfd.h>

#include "base/error.h"

static bool is_ignored(int signal_number)
{
	struct sigaction action;

	return !sigaction(signal_number, NULL, &action) && action.sa_handler == SIG_IGN;
}

int stop_signals_open(unsigned int more, sigset_t *old_mask)
{
	sigset_t set;
	int fd;

	sigemptyset(&set);
	sigaddset(&set, SIGINT);
	sigaddset(&set, SIGTERM);
	if (!is_ignored(SIGHUP))
		sigaddset(&set, SIGHUP);
	if (more & SIGNALS_SAVE)
		sigaddset(&set, SIGUSR1);
	if (more & SIGNALS_SUSPEND && !is_ignored(SIGTSTP))
		sigaddset(&set, SIGTSTP);
	pthread_sigmask(SIG_BLOCK, &set, old_mask);
	fd = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
	return fd < 0 ? neg_errno() : fd;
}
