/* The interactive report: one HTML file that needs no network. */
#pragma once

#include "format/format.h"

/*
 * The page allows nothing from outside itself. A server should send the same policy as a
 * Content-Security-Policy header.
 */
#define HTML_POLICY                                                                                \
	"default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; "              \
	"img-src data:; form-action 'self'; base-uri 'none'"

struct html_field {
	const char *name;		/* of the query parameter; several fields may share one */
	const char *label;		/* shown before it */
	const char *value;		/* this and the rest may be NULL */
	const char *placeholder;	/* shown while it is empty */
	const char *const *suggestions; /* offered as the user types */
	size_t suggestion_count;
};

/* A row of text fields above the report, sent by GET to the page's own path. Any text is safe. */
struct html_form {
	const struct html_field *fields;
	size_t field_count;
	const char *message; /* such as why the query failed; may be NULL */
};

format_write_fn html_write;
format_diff_fn html_write_diff;

/* The same page under a form. The profile may have no samples. */
int html_write_with_form(const struct profile *profile, const struct write_options *options,
			 const struct html_form *form, FILE *out, struct error *err);
