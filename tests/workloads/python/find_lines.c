/* Reads what tables.py prints. Prints the lines that kprof gets wrong, and how many it checked. */
#include <stdio.h>
#include <stdlib.h>

#include "runtime/python/lines.h"

static unsigned int next_number(void)
{
	char word[16];

	return scanf("%15s", word) == 1 ? (unsigned int)strtoul(word, NULL, 10) : 0;
}

int main(void)
{
	static unsigned char table[1 << 20];
	unsigned int checked = 0;

	for (unsigned int minor; (minor = next_number());) {
		struct python_frame frame = { .first_line = (int)next_number() };
		const size_t size = next_number();

		for (size_t i = 0; i < size; i++)
			table[i] = (unsigned char)next_number();
		for (unsigned int runs = next_number(); runs; runs--) {
			const int first = (int)next_number(), last = (int)next_number();
			const uint32_t want = next_number();

			for (frame.instruction = first; frame.instruction <= last;
			     frame.instruction++) {
				struct cursor bytes = cursor_over(table, size);
				uint32_t line = 0;

				checked++;
				if (!python_find_line(minor, &bytes, true, &frame, &line) ||
				    line != want)
					printf("line %u, not %u\n", want, line);
			}
		}
	}
	printf("%u checked\n", checked);
	return 0;
}
