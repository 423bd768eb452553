/* What a wait's record may have as its waker's thinning, beside a number and WAKER_SKIPPED. */
#pragma once

#define WAKER_CERTAIN (-2) /* the wait is long, and would have had a waker also unwalked */
