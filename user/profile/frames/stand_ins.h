/*
 * A frame without a name shows a stand-in such as "[libfoo.so.1+0x1a2b0]". In another build of the
 * file the same offset is other code, so two profiles of different builds cannot be compared by
 * stand-in. Each file's unnamed code can still be compared as a whole, as "[libfoo.so.1]".
 */
#pragma once

#include "base/container/buf.h"
#include "profile/profile.h"

/*
 * Drops the offsets, in both profiles, of each file that is not the same build in both. Appends the
 * names of those that matter to `files`, with commas between them. 0 or -ENOMEM.
 */
int stand_ins_align(struct profile *before, struct profile *after, struct buf *files);
