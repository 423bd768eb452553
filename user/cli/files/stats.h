/* --stats: a run's health as one JSON object. Its keys never change their meaning. */
#pragma once

#include <stdio.h>

#include "profile/health.h"

void stats_print(const struct health *health, FILE *out);
