#include "capture/uprobe/trap_cost.h"

#include <link.h>

#include "base/clock.h"
#include "base/io/file.h"
#include "capture/host/hazard.h"
#include "proc/procfs.h"

#define FIRST_BATCHES 4
/* Reading the clock must take little of a batch. Stepping is slow enough for fewer calls. */
static const unsigned int batch_calls[UPROBE_TRAP_COUNT] = { 64, 16, 64, 16 };

/* One for each enum uprobe_trap. The trampoline's starts like the first. */
void trap_emulated(void), trap_stepped(void), trap_trampoline(void), trap_exit(void);

#define FUNCTION(name, code)                                                                       \
	__asm__(".pushsection .text\n.p2align 4\n.globl " name "\n.hidden " name "\n.type " name   \
		", %function\n" name ":\n" code "\nret\n.size " name ", . - " name                 \
		"\n.popsection")

#ifdef __x86_64__
#define EMULATED_CODE "pushq %rbx\npopq %rbx"
#define STEPPED_CODE "test %rdi, %rdi"
#else
#define EMULATED_CODE "b 1f\n1:"
#define STEPPED_CODE "mov x9, x0"
#endif

FUNCTION("trap_emulated", EMULATED_CODE);
FUNCTION("trap_stepped", STEPPED_CODE);
FUNCTION("trap_trampoline", EMULATED_CODE);
FUNCTION("trap_exit", "");

static void (*const functions[UPROBE_TRAP_COUNT])(void) = { trap_emulated, trap_stepped,
							    trap_trampoline, trap_exit };

/* Turns an address of the program, which is visited first, into its offset in the file. */
static int find_file_off(struct dl_phdr_info *program, size_t size UNUSED, void *ctx)
{
	uint64_t *addr = ctx;

	for (size_t i = 0; i < program->dlpi_phnum; i++) {
		const ElfW(Phdr) *segment = &program->dlpi_phdr[i];
		const uint64_t offset = *addr - program->dlpi_addr - segment->p_vaddr;

		if (segment->p_type == PT_LOAD && offset < segment->p_filesz) {
			*addr = segment->p_offset + offset;
			return 1;
		}
	}
	return -1;
}

static int compare_times(const void *a, const void *b)
{
	return COMPARE(*(const uint32_t *)a, *(const uint32_t *)b);
}

/* The calls are direct, since the functions have no landing pads. */
static void call(enum uprobe_trap trap)
{
	if (trap == UPROBE_TRAP_EMULATED)
		trap_emulated();
	else if (trap == UPROBE_TRAP_STEPPED)
		trap_stepped();
	else if (trap == UPROBE_TRAP_TRAMPOLINE)
		trap_trampoline();
	else
		trap_exit();
}

static void time_batch(struct trap_trial *trial)
{
	for (enum uprobe_trap trap = 0; trap < UPROBE_TRAP_COUNT; trap++) {
		uint64_t start_ns;

		call(trap);
		start_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
		for (size_t i = 0; i < batch_calls[trap]; i++)
			call(trap);
		trial->call_ns[trap][trial->batches % TRAP_BATCHES] =
			(uint32_t)((clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns) /
				   batch_calls[trap]);
	}
	trial->batches++;
}

/* The median, or the lower of two: too high a cost does more harm to scaled totals. */
void trap_trial_run(struct trap_trial *trial, uint32_t trap_ns[UPROBE_TRAP_COUNT])
{
	uint32_t sorted[UPROBE_TRAP_COUNT][TRAP_BATCHES], emulated_ns;
	size_t count;

	do
		time_batch(trial);
	while (trial->batches < FIRST_BATCHES);
	count = MIN(trial->batches, TRAP_BATCHES);
	memcpy(sorted, trial->call_ns, sizeof(sorted));
	for (enum uprobe_trap trap = 0; trap < UPROBE_TRAP_COUNT; trap++)
		qsort(sorted[trap], count, sizeof(uint32_t), compare_times);
	emulated_ns = sorted[UPROBE_TRAP_EMULATED][(count - 1) / 2];
	for (enum uprobe_trap trap = 0; trap < UPROBE_TRAP_COUNT; trap++) {
		const uint32_t call_ns = sorted[trap][(count - 1) / 2];

		trap_ns[trap] =
			call_ns - (trap == UPROBE_TRAP_TRAMPOLINE ? MIN(call_ns, emulated_ns) : 0);
	}
}

static int probe_self(const struct trap_trial *trial, int file_fd, enum uprobe_trap trap,
		      bool is_trampoline)
{
	const union uprobe_cookie cookie = { .pid = (uint32_t)getpid(), .trap = trap };
	uint64_t file_off = (uintptr_t)functions[trap];

	if (dl_iterate_phdr(find_file_off, &file_off) < 0)
		return -ENOENT;
	return uprobe_link_open(&(struct uprobe_link_spec){ .program_fd = trial->program_fd,
							    .file_fd = file_fd,
							    .pid = cookie.pid,
							    .holds_many = trial->links_hold_many,
							    .is_trampoline = is_trampoline,
							    .file_offs = &file_off,
							    .cookies = &(uint64_t){ cookie.word },
							    .count = 1 });
}

static int explain(int code, struct error *err)
{
	if (code == -EACCES || code == -EPERM)
		return error_set(err, code,
				 "the kernel did not permit a uprobe, which takes CAP_SYS_ADMIN");
	if (code == -ENOTSUP)
		return error_set(err, code, "this kernel was built without CONFIG_UPROBE_EVENTS");
	return error_sys(err, code, "cannot attach a uprobe");
}

static int add_link(struct trap_trial *trial, int fd)
{
	if (fd >= 0)
		trial->links[trial->link_count++] = fd;
	return MIN(fd, 0);
}

int trap_trial_open(struct trap_trial *trial, struct error *err)
{
	const uint32_t pid = (uint32_t)getpid();
	char path[PROC_PATH_BYTES];
	auto_close int file_fd =
		file_open_regular(trial->proc_fd, procfs_path(path, pid, "exe"), NULL);
	int ret = MIN(file_fd, 0);

	for (enum uprobe_trap trap = 0; !ret && trap < UPROBE_TRAP_COUNT; trap++)
		ret = add_link(trial, probe_self(trial, file_fd, trap, false));
	if (!ret && !uprobe_trampoline_is_hazard(kernel_version_running()))
		ret = add_link(trial, probe_self(trial, file_fd, UPROBE_TRAP_TRAMPOLINE, true));
	return ret ? explain(ret, err) : 0;
}

void trap_trial_close(struct trap_trial *trial, struct closer *closer)
{
	while (trial->link_count)
		closer_add(closer, &trial->links[--trial->link_count]);
}
