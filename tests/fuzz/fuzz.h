/* What every fuzzer includes. A fuzzer defines LLVMFuzzerTestOneInput(), which returns 0. */
#pragma once

#include "base/io/cursor.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* A property that must hold for every input. */
#define FUZZ_CHECK(cond) ((cond) ? (void)0 : __builtin_trap())

/* For a fuzzer of several parsers: the first byte picks the one that gets the rest. */
typedef void fuzz_parser_fn(const uint8_t *data, size_t size);
void fuzz_one_of(fuzz_parser_fn *const *parsers, size_t count, const uint8_t *data, size_t size);

/* For an input of several parts: the next one. It is empty once they have run out. */
#define FUZZ_SEPARATOR "\n--\n"
struct cursor fuzz_next_part(struct cursor *input);

/* A copy with a NUL after it, which lasts until the next call. */
char *fuzz_text(const uint8_t *data, size_t size);

/* A copy in a file: a new descriptor, at offset 0, which the caller closes. */
int fuzz_fd(const uint8_t *data, size_t size);

/* A copy on the heap, where ASan sees any read past its end, opened as ELF; or NULL. */
struct elf_file *fuzz_elf(const uint8_t *data, size_t size);

/* The fuzzer's own directory, which goes away at its exit. */
const char *fuzz_dir(void);
int fuzz_dir_fd(void);
void fuzz_dir_empty(void);

/* Writes a file there, with its parents. Its path, until the next call; NULL for a bad name. */
const char *fuzz_file(const char *name, struct cursor contents);
