#include "agent/event.h"

#include <poll.h>
#include <sys/eventfd.h>

#include "base/clock.h"
#include "base/error.h"

int event_new(void)
{
	int fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);

	return fd < 0 ? neg_errno() : fd;
}

void event_set(int fd)
{
	eventfd_write(fd, 1);
}

void event_clear(int fd)
{
	eventfd_t count;

	eventfd_read(fd, &count);
}

bool event_wait(int fd, int other_fd, uint64_t timeout_ns)
{
	struct pollfd fds[] = { { fd, POLLIN, 0 }, { other_fd, POLLIN, 0 } };
	struct timespec timeout = timespec_of(timeout_ns);
	int ready;

	do
		ready = ppoll(fds, ARRAY_SIZE(fds), timeout_ns == EVENT_FOREVER ? NULL : &timeout,
			      NULL);
	while (ready < 0 && errno == EINTR);
	return ready > 0;
}
