/*
 * The Firefox Profiler's processed format, in gzip. Perfetto opens it too. It is written as version
 * 49, which has tables of frames for each thread; the viewer brings old versions up to date.
 */
#pragma once

#include "format/format.h"

format_write_fn firefox_write;
