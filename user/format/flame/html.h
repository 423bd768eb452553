/* The interactive report: one HTML file that needs no network. */
#pragma once

#include "format/flame/html_data.h"
#include "format/format.h"

/*
 * The page allows nothing from outside itself. A server should send the same policy as a
 * Content-Security-Policy header.
 */
#define HTML_POLICY                                                                                \
	"default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; "              \
	"img-src data:; form-action 'self'; base-uri 'none'"

format_write_fn html_write;
format_diff_fn html_write_diff;

/* The same page under a form. The profile may have no samples. */
int html_write_with_form(const struct profile *profile, const struct write_options *options,
			 const struct html_form *form, FILE *out, struct error *err);
