/*
 * Advice: what a user can do about a cause. The summary, the HTML report, the agent's page and
 * libkprof all ask here.
 *
 * A cause is a fact, but what helps depends on the run: leaving out an option helps only if it was
 * given, and a package only if it owns the file. So advice is chosen when it is shown, from the
 * cause and what the profile tells of its run. Where that is not enough to be sure there is none,
 * since no advice beats false advice.
 *
 * To add some, add a row to the table in advice.c, and a test that provokes the cause, follows the
 * advice and sees the cause go. scripts/check-advice.py fails without one.
 */
#pragma once

#include "profile/profile.h"

/* Advice about files speaks of this many, the first that unnamed_files() gives. */
#define ADVICE_FILES_MAX 3

struct advice {
	char text[512]; /* an order, without a capital or a full stop; "" if there is none */
};

struct advice advice_for(const struct profile *profile, enum cause cause);

/* For an address that was looked up by itself, in no run. A constant, or NULL. */
const char *advice_for_address(enum cause cause);
