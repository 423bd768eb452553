/* --stats: a run's health as one JSON object. Its keys never change their meaning. */
#pragma once

#include <stdio.h>

#include "profile/health.h"

/* 0 or -ENOMEM. The caller checks `out` for errors. */
int stats_print(const struct health *health, FILE *out);
