/* arm64 code with data in it, which the assembler marks with $x and $d, aliases, and two calls. */
	.text
	.globl	compute, __compute, _start
	.type	compute, %function
	.type	__compute, %function
	.type	inner_alias, %function
inner_alias:
__compute:
compute:
	bl	first_import
	b	1f
	.word	0x12345678
1:	bl	second_import
	ret
	.size	compute, . - compute
	.size	__compute, . - compute
	.size	inner_alias, . - compute
