/*
 * /api/range turns times as people write them into fixed ones, with a step that suits a chart. A
 * page that asks with those shows the same to whoever opens it later, in whichever zone.
 */
#pragma once

#include "serve/inquiry.h"

#define RANGE_POINTS_DEFAULT 240

/*
 * A round length, by which `length_ns` has at most `points` steps. It holds a whole number of
 * intervals, or the bars of a chart would differ by how many recordings each happens to hold.
 */
uint64_t range_choose_step_ns(uint64_t length_ns, uint64_t points, uint64_t interval_ns);

inquiry_fn range_answer;
