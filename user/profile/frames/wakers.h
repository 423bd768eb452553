/*
 * Wakers in a profile. With --wakers, the stack of a blocked thread goes on past its leaf: first
 * comes a mark, then the stack of whatever ended the wait, from its root. So every format carries
 * wakers as frames, and code that cares finds the mark by its name.
 *
 *     main;get;futex_wait_[k];[woken by db];main;commit;futex_wake_[k]
 *
 * A stack has at most one such mark, and none follows "[waiting for CPU]". Which thread woke a
 * walked wait is in the timeline (timeline.h).
 */
#pragma once

#include <string.h>

#include "profile/frames/view_frame.h"

/* The name of the waker's process and "]" follow. */
#define FRAME_PREFIX_WAKER "[woken by "
#define FRAME_NAME_WAKER_INTERRUPT "[woken by interrupt]"

/* No frames follow these. */
#define FRAME_NAME_WAKER_UNKNOWN "[woken by unknown]"
#define FRAME_NAME_NOT_WOKEN "[not woken yet]"

static inline bool wakers_is_mark(const char *name)
{
	return !strncmp(name, FRAME_PREFIX_WAKER, strlen(FRAME_PREFIX_WAKER)) ||
	       !strcmp(name, FRAME_NAME_NOT_WOKEN);
}

/* Whether the frame parts a wait's own frames from its waker's. */
static inline bool view_frame_is_waker(const struct view_frame *frame)
{
	return frame->kind == VIEW_MARK && wakers_is_mark(frame->name);
}
