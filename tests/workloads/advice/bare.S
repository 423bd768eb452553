/* count_down(N): assembly that uses the frame pointer for its own ends. -DCFI describes that. */
#ifdef CFI
#define DESCRIBE(...) __VA_ARGS__
#else
#define DESCRIBE(...)
#endif

	.text
	.globl count_down
	.type count_down, @function
count_down:
	DESCRIBE(.cfi_startproc)
	push %rbp
	DESCRIBE(.cfi_def_cfa_offset 16; .cfi_offset %rbp, -16)
	push %rbx
	DESCRIBE(.cfi_def_cfa_offset 24; .cfi_offset %rbx, -24)
	mov %rsp, %rbx
	DESCRIBE(.cfi_def_cfa_register %rbx)
	/* A frame of a size that its instructions do not tell, and no way out but a computed jump. */
	mov %rdi, %rbp
	and $0xf0, %rdi
	sub %rdi, %rsp
	lea 2f(%rip), %rax
1:	dec %rbp
	jnz 1b
	jmp *%rax
	ud2
2:	mov %rbx, %rsp
	DESCRIBE(.cfi_def_cfa_register %rsp)
	pop %rbx
	DESCRIBE(.cfi_def_cfa_offset 16)
	pop %rbp
	DESCRIBE(.cfi_def_cfa_offset 8)
	ret
	DESCRIBE(.cfi_endproc)
	.size count_down, . - count_down
	.section .note.GNU-stack, "", @progbits
