/* Profiles for tests. A failure ends the test, and strings last until it ends. */
#pragma once

#include "format/format.h"

#define auto_profile with_cleanup(profile_freep)

/* As format_read(), for bytes that are at hand. It returns its failure. */
int made_read(const void *data, size_t size, const char *name, struct profile **profile,
	      struct error *err);

struct profile *made_from_text(const char *folded);

/* An empty profile as the recorder describes one: CPU time at `hz`. */
struct profile *made_cpu(unsigned int hz);

/*
 * Adds `count` samples of one period each. `stack` is folded text without a count, and `labels` is
 * "key=value,...".
 */
void made_add(struct profile *profile, const char *labels, const char *stack, int64_t count);

/* An empty profile of --wall, which keeps a timeline and lasts 100 s. */
struct profile *made_wall(void);

/* Adds a walked wait to that, `at_ms` after its start. `stack` may go on as wakers.h describes. */
void made_add_wait(struct profile *profile, const char *labels, const char *stack, uint64_t at_ms,
		   uint64_t duration_ms, uint32_t waker_tid);

/* A recording with every member set, and with names that are awkward but clean. */
struct profile *made_at_random(void);

/* What a format writes. `view` may be NULL. */
const char *made_write(const struct profile *profile, const char *format,
		       const struct view_options *view);

/* Everything that a profile says, as text that does not depend on its numbering. */
const char *made_describe(const struct profile *profile);
