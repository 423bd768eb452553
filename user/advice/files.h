/* Advice that depends on which files have the unnamed frames. Each adds to `text`, or does not. */
#pragma once

#include "base/container/buf.h"
#include "profile/profile.h"

void advise_on_gone_files(const struct profile *profile, struct buf *text);
void advise_on_stripped_files(const struct profile *profile, struct buf *text);

/* For a stripped file of which nothing more is known. */
#define ADVICE_DEBUG_DIR "pass the folder of its debug file with --debug-dir DIR"
