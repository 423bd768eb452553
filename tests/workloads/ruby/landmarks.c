/* The symbols and the shape of code by which kprof knows Ruby. */
#ifndef PATCH_LEVEL
#define PATCH_LEVEL 0
#endif

const char ruby_version[] = "3.4.1";
const int ruby_patchlevel = PATCH_LEVEL;

void *rb_thread_current(void);
long rb_id2str(void);
void rb_iseq_eval_main(void);

static volatile long symbols[3] = { 0xaa };
static __thread void *volatile context;

void *rb_thread_current(void)
{
	return context;
}

long rb_id2str(void)
{
	return symbols[0];
}

static __attribute__((noinline)) void run_loop(void)
{
	__asm__ volatile(".fill 12000, 1, 0x90");
}

static __attribute__((noinline)) void run(void)
{
	symbols[1]++;
	run_loop();
	symbols[1]--;
}

void rb_iseq_eval_main(void)
{
	symbols[2]++;
	run();
	symbols[2]--;
}
