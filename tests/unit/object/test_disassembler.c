#include <elf.h>
#include <string.h>

#include "base/container/buf.h"
#include "object/disassembler.h"
#include "unit.h"

/* One "SIZE MNEMONIC[ >TARGET];" for each instruction, from address 0x1000. */
static const char *outline(unsigned int machine, const void *code, size_t size)
{
	struct disassembler *disassembler with_cleanup(disassembler_freep) = NULL;
	struct buf text auto_buf = { 0 };
	struct instruction one;

	REQUIRE_OK(disassembler_new(machine, false, &disassembler, NULL));
	for (size_t at = 0; at < size; at += one.size_bytes) {
		disassembler_decode(disassembler, (const uint8_t *)code + at, size - at,
				    0x1000 + at, &one);
		REQUIRE(one.size_bytes >= 1 && one.size_bytes <= size - at);
		buf_printf(&text, "%u %s", one.size_bytes, one.mnemonic);
		if (one.has_target)
			buf_printf(&text, " >%llx", (unsigned long long)one.target);
		buf_putc(&text, ';');
	}
	return unit_format("%s", buf_str(&text));
}

TEST(only_direct_x86_branches_have_targets)
{
	static const char code[] = "\xe8\x10\0\0\0"	       /* call .+0x15 */
				   "\x75\xf9"		       /* jne 0x1000 */
				   "\xff\xd0"		       /* call *%rax */
				   "\xff\x24\x25\x00\x20\0\0"; /* jmp *0x2000 */

	CHECK_STR(outline(EM_X86_64, code, sizeof(code) - 1),
		  "5 callq >1015;2 jne >1000;2 callq;7 jmpq;");
}

TEST(arm64_is_read_on_any_host)
{
	/* add x0, x0, #1; cbnz x0, .-4; bl .+16; ret; nothing */
	static const uint32_t code[] = { 0x91000400, 0xb5ffffe0, 0x94000004, 0xd65f03c0, ~0U };

	CHECK_STR(outline(EM_AARCH64, code, sizeof(code)),
		  "4 add;4 cbnz >1000;4 bl >1018;4 ret;4 (bad);");
}

/* The bytes are the assembler's, and each is followed by a nop. */
TEST(an_unknown_instruction_keeps_its_length)
{
	static const char *const instructions[] = {
		"\x0f\x01\xee",				/* rdpkru */
		"\xc5\xfb\x93\xc1",			/* kmovd %k1,%eax */
		"\xc4\xe1\xf9\x98\xc8",			/* kortestd %k0,%k1 */
		"\x62\xf3\x7d\x20\x3f\x4f\x01\x04",	/* vpcmpneqb 32(%rdi),%ymm16,%k1 */
		"\x62\xf2\x76\x20\x26\x84\x16\1\2\3\4", /* vptestnmb 0x4030201(%rsi,%rdx),... */
	};

	for (size_t i = 0; i < ARRAY_SIZE(instructions); i++) {
		const char *code = unit_format("%s\x90", instructions[i]);
		const char *text = outline(EM_X86_64, code, strlen(code));

		CHECK_EQ(strtoul(text, NULL, 10), strlen(instructions[i]));
		CHECK_STR(strchr(text, ';'), ";1 nop;");
	}
}

TEST(any_bytes_are_taken_to_their_end)
{
	uint8_t code[2001];

	unit_random_bytes(code, sizeof(code));
	CHECK_CONTAINS(outline(EM_X86_64, code, sizeof(code)), "(bad)");
	CHECK_CONTAINS(outline(EM_AARCH64, code, sizeof(code)), "1 (bad)");
}

TEST(another_machine_is_refused)
{
	struct disassembler *disassembler = NULL;
	struct error err = { 0 };

	CHECK_ERR(disassembler_new(EM_RISCV, false, &disassembler, &err), -ENOTSUP);
	CHECK_CONTAINS(err.text, "not x86 or arm64");
}
