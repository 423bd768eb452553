/* What differs between the versions of Perl 5 that kprof has been tested with. */
#pragma once

#include "wire/perl_tables.h"

/* 36 for 5.36. NULL if it is not known. */
const struct perl_layout *perl_layout_find(unsigned int version);
