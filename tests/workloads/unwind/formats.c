/* Formats, parses, matches and sorts with the C library, until it is killed. */
#include <regex.h>
#include <stdio.h>
#include <stdlib.h>

static int by_value(const void *a, const void *b)
{
	return strtod(a, NULL) > strtod(b, NULL) ? 1 : -1;
}

int main(void)
{
	for (unsigned int round = 0;; round++) {
		char words[8][32];
		regex_t pattern;

		if (regcomp(&pattern, "([0-9]+)\\.(5|7)", REG_EXTENDED))
			return 1;
		for (unsigned int i = 0; i < 8; i++) {
			snprintf(words[i], sizeof(words[i]), "%g", (round + i) * 7919 % 501 / 7.0);
			if (regexec(&pattern, words[i], 0, NULL, 0) > REG_NOMATCH)
				return 1;
		}
		qsort(words, 8, sizeof(words[0]), by_value);
		regfree(&pattern);
	}
}
