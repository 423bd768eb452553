/*
 * Code without unwind tables, for untabled.c. All that lies between `movable` and `movable_end`
 * also runs as a copy, as generated code. Each function there spins as often as its second argument
 * says, and then calls its first.
 */
#define FUNCTION(name) .balign 16; .globl name; .type name, %function; name:
#define END(name) .size name, . - name; .globl name##_end; name##_end:

	.text
FUNCTION(movable)
#ifdef __x86_64__
#define WORK 1: dec %rsi; jnz 1b; call *%rdi
	int3
FUNCTION(frameless)
	sub $8, %rsp; WORK; add $8, %rsp; ret
END(frameless)
FUNCTION(framed)
	push %rbp; mov %rsp, %rbp; WORK; pop %rbp; ret
END(framed)
FUNCTION(sp_in_slot)
	mov %rsp, %rax; and $-32, %rsp; sub $64, %rsp; mov %rax, 32(%rsp)
	WORK; mov 32(%rsp), %rsp; ret
END(sp_in_slot)
FUNCTION(sp_in_register)
	push %rbx; mov %rsp, %rbx; sub $256, %rsp; and $-4096, %rsp
	WORK; mov %rbx, %rsp; pop %rbx; ret
END(sp_in_register)
/* It keeps a frame pointer, but neither its prologue nor its return can be found. */
FUNCTION(interpreter)
	push %rbp; mov %rsp, %rbp; push %rbx; push $0
	lea 3f(%rip), %rbx; lea 2f(%rip), %rax; jmp *%rax
3:	mov -8(%rbp), %rbx; leave; ret
	.skip 32, 0xcc
2:	WORK; jmp *%rbx
	int3
END(interpreter)
/* The same without a frame pointer. */
FUNCTION(opaque)
	push %rbx; push $0; push $0
	lea 3f(%rip), %rbx; lea 2f(%rip), %rax; jmp *%rax
3:	add $16, %rsp; pop %rbx; ret
	.skip 32, 0xcc
2:	WORK; jmp *%rbx
	int3
END(opaque)
/* It shows no way out either, but is called directly. */
FUNCTION(calls_entered)
	sub $8, %rsp; call 4f; add $8, %rsp; ret
END(calls_entered)
FUNCTION(entered)
4:	push %rbx; push $0; push $0; lea 3f(%rip), %rbx; jmp 2f
3:	add $16, %rsp; pop %rbx; ret
2:	WORK; jmp *%rbx
	int3
END(entered)
END(movable)

/* switch_stack(&own_sp, other_sp) */
FUNCTION(switch_stack)
	push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15
	mov %rsp, (%rdi); mov %rsi, %rsp
	pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp; ret
END(switch_stack)
/* Where a fiber starts, with its function and its return address in saved registers. */
FUNCTION(start_by_jump)
	push %r12; jmp *%rbx
END(start_by_jump)
FUNCTION(start_by_call)
	call *%rbx; ud2
END(start_by_call)
FUNCTION(planted)
	nop; nop; nop; nop; nop; nop; nop; nop
	.globl planted_return
planted_return:
	ud2
END(planted)
#else
#define WORK 1: subs x1, x1, #1; b.ne 1b; blr x0
	brk #0
FUNCTION(frameless)
	str x30, [sp, #-16]!; WORK; ldr x30, [sp], #16; ret
END(frameless)
FUNCTION(framed)
	stp x29, x30, [sp, #-16]!; mov x29, sp; WORK; ldp x29, x30, [sp], #16; ret
END(framed)
FUNCTION(sp_in_slot)
	str x30, [sp, #-16]!; mov x9, sp; sub x10, x9, #64; and sp, x10, #-64; str x9, [sp, #32]
	WORK; ldr x9, [sp, #32]; mov sp, x9; ldr x30, [sp], #16; ret
END(sp_in_slot)
FUNCTION(sp_in_register)
	stp x19, x30, [sp, #-16]!; mov x19, sp; sub x9, x19, #256; and sp, x9, #-4096
	WORK; mov sp, x19; ldp x19, x30, [sp], #16; ret
END(sp_in_register)
FUNCTION(interpreter)
	stp x29, x30, [sp, #-16]!; mov x29, sp; stp x19, xzr, [sp, #-16]!
	adr x19, 3f; adr x9, 2f; br x9
3:	ldr x19, [sp], #16; ldp x29, x30, [sp], #16; ret
	.skip 32
2:	WORK; br x19
	brk #0
END(interpreter)
FUNCTION(opaque)
	stp x19, x30, [sp, #-16]!; adr x19, 3f; adr x9, 2f; br x9
3:	ldp x19, x30, [sp], #16; ret
	.skip 32
2:	WORK; br x19
	brk #0
END(opaque)
FUNCTION(calls_entered)
	str x30, [sp, #-16]!; bl 4f; ldr x30, [sp], #16; ret
END(calls_entered)
FUNCTION(entered)
4:	stp x19, x30, [sp, #-16]!; adr x19, 3f; b 2f
3:	ldp x19, x30, [sp], #16; ret
2:	WORK; br x19
	brk #0
END(entered)
END(movable)

#define SAVED(op) op x19, x20, [sp]; op x21, x22, [sp, #16]; op x23, x24, [sp, #32]; \
	op x25, x26, [sp, #48]; op x27, x28, [sp, #64]; op x29, x30, [sp, #80]
FUNCTION(switch_stack)
	sub sp, sp, #96; SAVED(stp); mov x9, sp; str x9, [x0]; mov sp, x1
	SAVED(ldp); add sp, sp, #96; ret
END(switch_stack)
FUNCTION(start_by_jump)
	mov x30, x20; br x19
END(start_by_jump)
FUNCTION(start_by_call)
	blr x19; brk #0
END(start_by_call)
FUNCTION(planted)
	nop
	.globl planted_return
planted_return:
	brk #0
END(planted)
#endif
	.section .note.GNU-stack, "", %progbits
