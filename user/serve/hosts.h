/*
 * /api/hosts: how well each host recorded in a range, and which have gone quiet. A host that
 * recorded nothing in the range is listed too if it did in the day before.
 */
#pragma once

#include "serve/inquiry.h"

inquiry_fn hosts_answer;
