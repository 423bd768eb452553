/*
 * Readers of other tools' files. None of them keeps all that such a file holds, so each marks its
 * profile as partial. docs/formats.md says what is kept.
 */
#pragma once

#include "format/reader.h"

#define IMPORT_MAX_JSON_BYTES (256 * MIB)

/* The text of `perf script`. */
extern const struct format_reader perf_script_reader;

/* Runs the `perf` on the PATH. */
extern const struct format_reader perf_data_reader;

/* The maps that bpftrace prints, and the stacks that bcc's tools print. */
extern const struct format_reader bpftrace_reader, bcc_reader;

/* The reports of bcc's memleak. */
extern const struct format_reader memleak_reader;

/* Any JSON object. It reads speedscope's files and V8's, and refuses the rest. */
extern const struct format_reader json_reader;
