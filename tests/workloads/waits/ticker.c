/* ticker FIFO: writes a byte there every 10 ms. */
#include <fcntl.h>
#include <unistd.h>

#include "spin.h"

NOINLINE static int tick(int fd)
{
	return write(fd, ".", 1) == 1;
}

int main(int argc, char **argv)
{
	const int fd = argc > 1 ? open(argv[1], O_RDWR) : -1;

	say_ready();
	while (tick(fd))
		usleep(10000);
	return 1;
}
