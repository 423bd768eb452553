/* /api/series and /api/labels: what there is to choose from, with no stacks in the answer. */
#pragma once

#include "serve/inquiry.h"

inquiry_fn overview_answer_series, overview_answer_labels;
