/*
 * The page at "/": the flame graph of a source's samples, under a form that chooses their time and
 * labels. The form's fields are the request's parameters (parameters.h).
 */
#pragma once

#include "serve/server.h"

/* A query that fails gets the form again with the reason, and a status to match. */
int page_answer(const char *source, const struct request *request, struct response *response,
		struct error *err);
