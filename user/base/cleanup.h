/*
 * Scope guards: `auto_free char *text = NULL;` is freed when it goes out of scope. A guarded
 * variable must be initialised where it is declared. take_ptr() and take_fd() move a value out.
 */
#pragma once

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* Calls function(&variable): `struct buf text with_cleanup(buf_free) = { 0 };` */
#define with_cleanup(function) __attribute__((cleanup(function)))

#define auto_free with_cleanup(cleanup_free)
#define auto_close with_cleanup(close_fd)
#define auto_fclose with_cleanup(cleanup_fclose)
#define auto_closedir with_cleanup(cleanup_closedir)

/* Defines `function##p`, a guard for a handle: `struct x *x with_cleanup(x_freep) = NULL;` */
#define DEFINE_CLEANUP(type, function)                                                             \
	static inline void function##p(__typeof__(type) *handle)                                   \
	{                                                                                          \
		if (*handle)                                                                       \
			function(*handle);                                                         \
	}                                                                                          \
	struct swallow_semicolon

#define take_ptr(variable)                                                                         \
	({                                                                                         \
		__typeof__(variable) taken_ = (variable);                                          \
		(variable) = NULL;                                                                 \
		taken_;                                                                            \
	})

#define take_fd(variable)                                                                          \
	({                                                                                         \
		int taken_ = (variable);                                                           \
		(variable) = -1;                                                                   \
		taken_;                                                                            \
	})

static inline void cleanup_free(void *pointer)
{
	free(*(void **)pointer);
}

/* Closes *fd unless it is negative, and sets it to -1. */
static inline void close_fd(int *fd)
{
	if (*fd >= 0)
		close(*fd);
	*fd = -1;
}

static inline void cleanup_fclose(FILE **file)
{
	if (*file)
		fclose(*file);
}

static inline void cleanup_closedir(DIR **dir)
{
	if (*dir)
		closedir(*dir);
}
