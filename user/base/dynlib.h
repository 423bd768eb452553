/*
 * A shared library that is loaded only when a command needs it, so that others start quickly.
 *
 *	#define CURL_CALLS(X) X(curl_easy_init) X(curl_easy_perform)
 *	DYNLIB_DEFINE(curl_api, CURL_CALLS, "libcurl4", "libcurl.so.4", "libcurl-gnutls.so.4");
 *
 * declares `struct curl_api`, which has a pointer of the right type for each function, and
 * `int curl_api_load(struct curl_api *, struct error *)`. The library stays loaded.
 *
 * The static build (KPROF_STATIC) can load nothing, and the error says so. A library that it links
 * in instead is declared with DYNLIB_DEFINE_LINKABLE.
 */
#pragma once

#include "base/error.h"

struct dynlib {
	const char *package;	    /* Debian's name, for the error */
	const char *const *sonames; /* both lists end with NULL */
	const char *const *symbols;
};

/* Fills `functions` with one pointer for each symbol. */
int dynlib_load(const struct dynlib *lib, void *functions, struct error *err);

#define DYNLIB_MEMBER(name) __typeof__(name) *(name);
#define DYNLIB_NAME(name) #name,
#define DYNLIB_ADDRESS(name) name,

#define DYNLIB_DEFINE(api, calls, package, ...)                                                    \
	struct api {                                                                               \
		calls(DYNLIB_MEMBER)                                                               \
	};                                                                                         \
	static inline int api##_load(struct api *functions, struct error *err)                     \
	{                                                                                          \
		static const char *const sonames[] = { __VA_ARGS__, NULL };                        \
		static const char *const symbols[] = { calls(DYNLIB_NAME) NULL };                  \
		const struct dynlib lib = { package, sonames, symbols };                           \
		return dynlib_load(&lib, functions, err);                                          \
	}                                                                                          \
	struct api

#ifdef KPROF_STATIC
#define DYNLIB_DEFINE_LINKABLE(api, calls, ...)                                                    \
	struct api {                                                                               \
		calls(DYNLIB_MEMBER)                                                               \
	};                                                                                         \
	static inline int api##_load(struct api *functions, struct error *err UNUSED)              \
	{                                                                                          \
		*functions = (struct api){ calls(DYNLIB_ADDRESS) };                                \
		return 0;                                                                          \
	}                                                                                          \
	struct api
#else
#define DYNLIB_DEFINE_LINKABLE DYNLIB_DEFINE
#endif
