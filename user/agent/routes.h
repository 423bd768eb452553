/* What the agent answers over HTTP, and to whom. */
#pragma once

#include "serve/server.h"

/* Its context is the agent. */
server_handler_fn routes_answer;
