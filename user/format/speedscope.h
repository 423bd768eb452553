/* speedscope's JSON: one sampled profile, with the frames and values of folded text. */
#pragma once

#include "format/format.h"

format_write_fn speedscope_write;
