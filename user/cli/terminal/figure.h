/* Numbers as people read them. The text lasts to the end of the statement: figure_count(n).text. */
#pragma once

#include <stdint.h>

struct figure {
	char text[32];
};

/* "12,345" */
struct figure figure_count(uint64_t count);

/* "0.4 ms", "12 ms", "1.5 s", "2m05s", "1h02m" */
struct figure figure_time(uint64_t ns);

/* "12.3%". Only all is "100%", and only none is "0%". */
struct figure figure_share(uint64_t part, uint64_t whole);
