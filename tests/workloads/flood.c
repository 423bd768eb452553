/* flood ADDRESS SECONDS: sends UDP packets for that much CPU time, so a network driver runs. */
#include <arpa/inet.h>
#include <stdlib.h>

#include "spin.h"

NOINLINE int main(int argc, char **argv)
{
	struct sockaddr_in to = { .sin_family = AF_INET, .sin_port = htons(9) };
	int fd = socket(AF_INET, SOCK_DGRAM, 0);
	double end;

	if (argc != 3 || inet_pton(AF_INET, argv[1], &to.sin_addr) != 1 ||
	    connect(fd, (struct sockaddr *)&to, sizeof(to)))
		return 1;
	for (end = thread_cpu_seconds() + strtod(argv[2], NULL); thread_cpu_seconds() < end;)
		for (int turn = 0; turn < 100; turn++)
			send(fd, "", 1, 0);
	return 0;
}
