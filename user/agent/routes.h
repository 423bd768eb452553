/*
 * What the agent answers over HTTP besides the routes of serve/api.h: live profiles, its metrics
 * and its health. These need the running recorder, so they are the agent's own.
 */
#pragma once

#include "serve/api.h"

#define PULL_SECONDS_DEFAULT 30
#define PULL_SECONDS_MAX 300

/* Their context is the agent. */
extern const struct api_route agent_routes[];

/* Reads a pull's parameter `seconds`. -EINVAL comes with a reason that the client may see. */
int routes_get_pull_seconds(const label_vec *parameters, uint64_t *seconds, struct error *err);
