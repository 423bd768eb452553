/* map_calls SECONDS: spends its time inside BPF map calls, where the kernel runs no sampler. */
#include <linux/bpf.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "../spin.h"

#define VALUE_BYTES (1 << 20)

int main(int argc, char **argv)
{
	static char value[VALUE_BYTES];
	const uint32_t key = 0;
	union bpf_attr create = { .map_type = BPF_MAP_TYPE_ARRAY,
				  .key_size = sizeof(key),
				  .value_size = VALUE_BYTES,
				  .max_entries = 1 };
	union bpf_attr update = { .key = (uintptr_t)&key, .value = (uintptr_t)value };

	if (argc != 2)
		return 2;
	update.map_fd = (uint32_t)syscall(SYS_bpf, BPF_MAP_CREATE, &create, sizeof(create));
	while (thread_cpu_seconds() < strtod(argv[1], NULL)) {
		if (syscall(SYS_bpf, BPF_MAP_UPDATE_ELEM, &update, sizeof(update)))
			return 1;
	}
	return 0;
}
