/* The interactive report: one HTML file that needs no network. */
#pragma once

#include "format/format.h"

format_write_fn html_write;
format_diff_fn html_write_diff;
