/* backtrace PID: prints the addresses of a stopped process's first thread, and how the walk ended.
 */
#include "traced.h"

int main(int argc, char **argv)
{
	pid_t pid = argc == 2 ? atoi(argv[1]) : 0;
	struct traced traced = { 0 };
	struct unwind_result result;

	OR_DIE(!ptrace(PTRACE_SEIZE, pid, NULL, NULL) && waitpid(pid, NULL, __WALL) == pid);
	traced_read_mappings(&traced, pid);
	traced_read_regs(&traced, pid);
	result = traced_unwind(&traced);
	for (size_t i = 0; i < result.count; i++)
		printf("%#lx\n", result.frames[i].runtime_addr);
	puts(result.cause ? cause_info(result.cause)->name : "whole");
	return 0;
}
