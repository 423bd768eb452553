/* The helpers that the other unit tests rely on. */
#include <stdlib.h>
#include <string.h>

#include "unit.h"

TEST(written_file_reads_back_from_a_new_subdirectory)
{
	size_t size;
	const char *data = unit_read_file(unit_write_file("a/b/file", "x\0y", 3), &size);

	CHECK_EQ(size, 3);
	CHECK_MEM(data, "x\0y", 4);
}

TEST(each_allocation_fails_in_turn)
{
	char outcomes[16] = "";
	size_t count = 0;

	FOR_EACH_ALLOC_FAILURE {
		void *volatile first = malloc(1);
		void *volatile second = calloc(1, 1);

		outcomes[count++] = first ? '+' : '-';
		outcomes[count++] = second ? '+' : '-';
		CHECK_EQ(unit_alloc_failed(), !first || !second);
		free(first);
		free(second);
	}
	CHECK_STR(outcomes, "-++-++");
}
