/*
 * /api/profile and /api/diff: the sum of some samples, and two sums compared. Either is a ranked
 * list of functions in JSON, or a file in one of kprof's formats.
 */
#pragma once

#include "serve/inquiry.h"

inquiry_fn profiles_answer_sum, profiles_answer_diff;
