/*
 * An error's text on its way up to the command line.
 *
 * A function that can fail returns 0 or -errno. Where the code alone would not tell a user enough,
 * it also takes a `struct error *`, which may be NULL, and describes the failure in one line: what
 * failed, on what, and what to do. Each setter returns the code: `return error_set(err, ...)`.
 */
#pragma once

#include <errno.h>

#include "base/macros.h"

struct error {
	char text[1024];
};

/* What the setters below call. Use these where no code is returned. */
void error_format(struct error *err, const char *format, ...) PRINTF_LIKE(2);
void error_format_sys(struct error *err, int code, const char *format, ...) PRINTF_LIKE(3);
void error_format_prefix(struct error *err, int code, const char *format, ...) PRINTF_LIKE(3);

/* Macros, so that compilers and analysers see which code comes back. */
#define ERROR_RETURNING(code, call)                                                                \
	({                                                                                         \
		int code_ = (code);                                                                \
		call;                                                                              \
		code_;                                                                             \
	})

#define error_set(err, code, ...) ERROR_RETURNING(code, error_format(err, __VA_ARGS__))

/* Appends ": " and the text of `code`. */
#define error_sys(err, code, ...) ERROR_RETURNING(code, error_format_sys(err, code_, __VA_ARGS__))

/* Puts context and ": " before error_text(). */
#define error_prefix(err, code, ...)                                                               \
	ERROR_RETURNING(code, error_format_prefix(err, code_, __VA_ARGS__))

/* What was set, or the text of `code` if nothing was. `err` must have started zeroed. */
const char *error_text(const struct error *err, int code);

/* -errno, and never 0. */
static inline int neg_errno(void)
{
	int code = -errno;

	return code < 0 ? code : -EIO;
}
