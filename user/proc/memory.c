#include "proc/memory.h"

#include <sys/uio.h>

#include "proc/process.h"

static int read_live(void *ctx UNUSED, const struct process *process, uint64_t runtime_addr,
		     void *data, size_t size)
{
	const struct iovec here = { data, size };
	const struct iovec there = { (void *)(uintptr_t)runtime_addr, size };
	const pid_t tid = (pid_t)(process->live_tid ?: process->pid);

	return process_vm_readv(tid, &here, 1, &there, 1, 0) == (ssize_t)size ? 0 : -EFAULT;
}

const struct memory_reader memory_reader_live = { .read = read_live };
