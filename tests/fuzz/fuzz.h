/* What every fuzzer includes. A fuzzer defines LLVMFuzzerTestOneInput(), which returns 0. */
#pragma once

#include <stddef.h>
#include <stdint.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* A property that must hold for every input. */
#define FUZZ_CHECK(cond) ((cond) ? (void)0 : __builtin_trap())

/* The input in other forms. Each lasts until the next call that asks for that form. */

/* With a NUL after it. */
char *fuzz_text(const uint8_t *data, size_t size);
/* As the path of a regular file, alone in its directory. */
const char *fuzz_path(const uint8_t *data, size_t size);

/* As a new descriptor, at offset 0, which the caller closes. */
int fuzz_fd(const uint8_t *data, size_t size);
