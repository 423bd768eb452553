/* Stands in for http_post(), through the linker's --wrap, so that a test needs no server. */
#pragma once

#include "base/container/buf.h"

/* The next `count` requests get these bodies, which are borrowed. Later ones are refused. */
void fake_server_answer(const struct buf *bodies, size_t count);
