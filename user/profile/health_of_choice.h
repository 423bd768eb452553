/*
 * The health of some of a recording's samples. A recording has one health for all that its host
 * ran, which says little of one service: the cut stacks and the notes may all be another's.
 */
#pragma once

#include "profile/profile.h"

/*
 * For a profile that has the chosen samples, and the health of all. Samples and whole stacks are
 * counted again. A lost sample has no labels, so losses keep the share that they have of all. A
 * cause that cannot be told to be of the chosen samples is dropped. Names are for
 * unnamed_recount().
 */
void health_narrow_to_samples(struct profile *profile);
