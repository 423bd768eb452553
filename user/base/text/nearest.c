#include "base/text/nearest.h"

#include <ctype.h>

#include "base/text/text.h"

#define WORD_MAX 100

/* Insertions, deletions, changes and swaps of neighbours. Case does not count. */
static unsigned int edit_distance(const char *a, size_t a_len, const char *b, size_t b_len)
{
	unsigned int cost[WORD_MAX + 1][WORD_MAX + 1];

	for (size_t i = 0; i <= a_len; i++)
		for (size_t j = 0; j <= b_len; j++) {
			unsigned int best = (unsigned int)(i + j);

			if (i && j) {
				best = cost[i - 1][j - 1] +
				       (tolower(a[i - 1]) != tolower(b[j - 1]));
				best = MIN(best, MIN(cost[i - 1][j], cost[i][j - 1]) + 1);
			}
			if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
				best = MIN(best, cost[i - 2][j - 2] + 1);
			cost[i][j] = best;
		}
	return cost[a_len][b_len];
}

void nearest_offer(struct nearest *nearest, const char *candidate)
{
	size_t len = strlen(nearest->word), candidate_len = strlen(candidate);
	unsigned int limit = len < 5 ? 1 : 2, distance = limit + 1;

	if (len && len <= WORD_MAX && candidate_len <= WORD_MAX)
		distance = edit_distance(nearest->word, len, candidate, candidate_len);
	/* A part of a word, such as "freq", is as good as the worst typo. */
	if (len >= 3 && strcasestr(candidate, nearest->word))
		distance = MIN(distance, limit);
	if (distance <= limit && (!nearest->best || distance < nearest->distance)) {
		nearest->best = candidate;
		nearest->distance = distance;
	}
}
