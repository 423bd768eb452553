/* A flame graph as one SVG file. It is a picture as it stands; a browser adds zoom and search. */
#pragma once

#include "format/format.h"

format_write_fn svg_write;
format_diff_fn svg_write_diff;
