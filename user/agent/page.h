/* The agent's page: the store's flame graph, under a form that picks the time and labels. */
#pragma once

#include "serve/server.h"
#include "store/directory.h"

/* A query that fails gets the form again with the reason, and a status to match. */
int page_answer(const char *store_path, struct directory *directory, const struct request *request,
		struct response *response, struct error *err);
