/* The right word for a mistyped one: set `word`, offer each right word, and read `best`. */
#pragma once

struct nearest {
	const char *word;
	const char *best; /* NULL while nothing is near */
	unsigned int distance;
};

void nearest_offer(struct nearest *nearest, const char *candidate);
