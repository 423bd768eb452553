/*
 * An event is a flag that one thread sets and others wait for. It stays set until it is cleared. It
 * is an eventfd, so that a thread can wait for it together with a socket, as libcurl does.
 */
#pragma once

#include "base/macros.h"

#define EVENT_FOREVER UINT64_MAX

/* A descriptor, or -errno. */
int event_new(void);
void event_set(int fd);
void event_clear(int fd);

/* Whether either descriptor became readable in time. They may be of any kind, or -1. */
bool event_wait(int fd, int other_fd, uint64_t timeout_ns);

static inline bool event_is_set(int fd)
{
	return event_wait(fd, -1, 0);
}
