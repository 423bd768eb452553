/* The page at "/": the explorer (page/explorer/), as one file. It gets its data from /api/. */
#pragma once

#include "serve/server.h"

int page_answer(struct response *response);
