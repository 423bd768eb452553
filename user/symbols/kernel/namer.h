/*
 * The running kernel as a namer. Its answers have one frame with no line, and the module, build ID
 * and offset from which the resolver can add lines and inlined calls later.
 */
#pragma once

#include "symbols/kernel.h"
#include "symbols/namer.h"

/* `symbols` must outlive it. Any thread may use it. NULL if out of memory. */
struct namer *kernel_namer_new(struct kernel_symbols *symbols);
