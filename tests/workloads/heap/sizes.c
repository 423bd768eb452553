/* sizes ROUNDS: allocates blocks from 16 bytes to 100 MB, and leaks under a thousandth. */
#include <unistd.h>

#include "sites.h"

/* clang-format off */
SITE(of_16_bytes, 800, 16, 0, block = malloc(16); free(block))
SITE(of_200_bytes, 100, 200, 0, block = malloc(200); free(block))
SITE(of_4_kb, 20, 4000, 0, block = malloc(4000); free(block))
SITE(of_100_kb, 3, 100000, 0, block = malloc(100000); free(block))
SITE(of_3_mb, 1, 3 * MB, 0, block = malloc(3 * MB); free(block))
SITE(of_100_mb, 1, 100 * MB, 0, block = malloc(100 * MB); free(block))
SITE(the_leak, 60, 400, 400, block = malloc(400))
/* clang-format on */

int main(int argc, char **argv)
{
	const int rounds = argc > 1 ? atoi(argv[1]) : 1;

	sites_begin(false);
	for (int round = 0; round < rounds; round++) {
		of_16_bytes();
		of_200_bytes();
		of_4_kb();
		of_100_kb();
		of_3_mb();
		if (round % 4 == 0)
			of_100_mb();
		the_leak();
		usleep(5000);
	}
	return 0;
}
