/*
 * Stands in for a vmlinux: FUNCTION lies OFFSET bytes after _stext, and is one long inlined call.
 * Build it with -fno-toplevel-reorder, and with the build ID of the kernel that it stands for.
 */
#ifndef OFFSET
#define OFFSET 16
#endif

#define TEXT_OF(value) #value
#define TEXT(macro) TEXT_OF(macro)

__asm__(".text\n.globl _stext\n_stext: .skip " TEXT(OFFSET));

static inline __attribute__((always_inline)) void inlined_helper(void)
{
	__asm__ volatile(".rept 4096\nnop\n.endr"); /* in the helper */
}

void FUNCTION(void);

void FUNCTION(void)
{
	inlined_helper(); /* in the function */
}

__asm__(".text\n.globl _etext\n_etext:");
