/* hash ALGORITHM SECONDS: has one of the kernel's hash functions, which may be a module, work. */
#include <linux/if_alg.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "spin.h"

int main(int argc, char **argv)
{
	static char data[65536];
	struct sockaddr_alg address = { .salg_family = AF_ALG, .salg_type = "hash" };
	int fd = socket(AF_ALG, SOCK_SEQPACKET, 0);

	if (argc != 3)
		return 2;
	snprintf((char *)address.salg_name, sizeof(address.salg_name), "%s", argv[1]);
	if (bind(fd, (struct sockaddr *)&address, sizeof(address)))
		return 1;
	fd = accept(fd, NULL, NULL);
	for (double end = thread_cpu_seconds() + strtod(argv[2], NULL); thread_cpu_seconds() < end;)
		if (write(fd, data, sizeof(data)) < 0)
			return 1;
	return 0;
}
