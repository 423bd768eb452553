/*
 * made_clr SECONDS: passes for .NET 10, and spins under Main, 300 calls of Total, a precompiled Add
 * and a dynamic method. None has a frame pointer. Build it with -rdynamic and made_dotnet.c.
 *
 * made_clr seed MAJOR: prints the same runtime's memory instead, for the fuzzer.
 */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "../../unit/runtime/made_dotnet.h"
#include "spin.h"

#define DEPTH 300

uint64_t g_dacTable;
char version[] = "@(#)Version 10.0.0";

void MetaDataGetDispenser(void);
void MetaDataGetDispenser(void)
{
}

/* Each takes a list of functions, and calls the first with the rest. */
static const struct made_clr_function forward = {
	MADE_CODE("\x48\x81\xec\x08\x08\0\0" /* sub rsp, 2056 */
		  "\x48\x83\xc7\x08"	     /* add rdi, 8 */
		  "\xff\x57\xf8"	     /* call [rdi - 8] */
		  "\x48\x81\xc4\x08\x08\0\0" /* add rsp, 2056 */
		  "\xc3"),
	MADE_SLOTS(MADE_SLOT(7, 1, 0), 2056 / 8)
};

static const struct made_clr_function count_down = { MADE_CODE(
	"\xb9\0\0\x10\0" /* mov ecx, 1 << 20 */
	"\xff\xc9"	 /* dec ecx */
	"\x75\xfc"	 /* jnz */
	"\xc3") };

int main(int argc, char **argv)
{
	void *bytes =
		mmap((void *)MADE_CLR_ADDR, MADE_CLR_BYTES, PROT_READ | PROT_WRITE | PROT_EXEC,
		     MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
	const unsigned int major = argc > 2 ? (unsigned int)atoi(argv[2]) : 10;
	uint64_t calls[DEPTH + 3];
	struct made_clr clr;

	if (argc < 2 || bytes == MAP_FAILED)
		return 1;
	made_clr_start(&clr, bytes,
		       (struct made_clr_options){ .major = major, .is_collectible = major == 9 });
	calls[0] = made_clr_compile(&clr, made_clr_method(&clr, MADE_MAIN), &forward, 1);
	calls[1] = made_clr_compile(&clr, made_clr_method(&clr, MADE_TOTAL), &forward, 1);
	for (int i = 2; i <= DEPTH; i++)
		calls[i] = calls[1];
	calls[DEPTH + 1] = made_clr_precompile(&clr, made_clr_method(&clr, MADE_ADD), &forward, 1);
	calls[DEPTH + 2] =
		made_clr_compile(&clr, made_clr_dynamic_method(&clr, "count"), &count_down, 1);
	if (argc > 2) {
		made_clr_compile(&clr, made_clr_method(&clr, MADE_PRICE), &forward, 1);
		made_clr_stub(&clr, &count_down);
		return fwrite(bytes, MADE_CLR_BYTES, 1, stdout) != 1;
	}
	memcpy(&g_dacTable, bytes, sizeof(g_dacTable));
	puts("ready");
	fflush(stdout);
	for (const double end = thread_cpu_seconds() + atof(argv[1]); thread_cpu_seconds() < end;)
		((void (*)(const uint64_t *))calls[0])(calls + 1);
	return 0;
}
