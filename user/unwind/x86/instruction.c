#include "unwind/x86/instruction.h"

#define PREFIXES_MAX 14
#define REX_W 8
#define REX_R 4
#define REX_X 2
#define REX_B 1

/*
 * What follows each opcode. `.` nothing; `m` ModRM; `b`, `w`, `e`, `d`, `a` a number of 1, 2, 3, 4
 * or 8 bytes; `z` one of 2 or 4; `v` one of 2, 4 or 8; `B`, `Z` ModRM and `b` or `z`; `g` ModRM,
 * and a number if it is a test. `p` is a prefix, `r` REX, `#` an escape, and `x` no instruction.
 */
/* clang-format off */
static const char one_byte_forms[] =
	"mmmmbzxxmmmmbzx#" "mmmmbzxxmmmmbzxx" "mmmmbzpxmmmmbzpx" "mmmmbzpxmmmmbzpx"
	"rrrrrrrrrrrrrrrr" "................" "xx#mppppzZbB...." "bbbbbbbbbbbbbbbb"
	"BZxBmmmmmmmmmmmm" "..........x....." "aaaa....bz......" "bbbbbbbbvvvvvvvv"
	"BBw.##BZe.w..bx." "mmmmxxx.mmmmmmmm" "bbbbbbbbddxb...." "p.pp..gg......mm";
static const char two_byte_forms[] =
	"mmmmx.....x.xm.B" "mmmmmmmmmmmmmmmm" "mmmmxxxxmmmmmmmm" "......x.#x#xxxxx"
	"mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm" "BBBBmmm.mmmmmmmm"
	"dddddddddddddddd" "mmmmmmmmmmmmmmmm" "...mBmxx...mBmmm" "mmmmmmmmmmBmmmmm"
	"mmBmBBBm........" "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm";
/* clang-format on */

static int64_t read_signed(struct cursor *code, unsigned int size)
{
	unsigned int unused_bits = 64 - 8 * size;

	return size ? (int64_t)(cursor_uint(code, size) << unused_bits) >> unused_bits : 0;
}

static void read_modrm(struct cursor *code, uint8_t rex, struct x86_instruction *instruction)
{
	uint8_t modrm = cursor_u8(code), mode = modrm >> 6, rm = modrm & 7;
	uint8_t high = rex & REX_B ? 8 : 0;
	bool has_sib = rm == X86_RSP, has_index = false;

	instruction->reg = (modrm >> 3 & 7) | (rex & REX_R ? 8 : 0);
	if (mode == 3) {
		instruction->rm = rm | high;
		return;
	}
	if (has_sib) {
		uint8_t sib = cursor_u8(code);

		has_index = (sib >> 3 & 7) != X86_RSP || rex & REX_X;
		rm = sib & 7;
	}
	if (mode == 0 && rm == X86_RBP) {
		instruction->base = has_sib ? X86_NO_REG : X86_RIP;
		instruction->displacement = read_signed(code, 4);
		return;
	}
	instruction->base = has_index ? X86_NO_REG : rm | high;
	instruction->displacement = read_signed(code, mode == 2 ? 4 : mode);
}

static char read_escaped_form(struct cursor *code, uint8_t *rex,
			      struct x86_instruction *instruction)
{
	uint8_t escape = (uint8_t)instruction->opcode, next = cursor_u8(code), map;

	if (escape == 0x0f && two_byte_forms[next] != '#') {
		instruction->opcode = X86_TWO_BYTE | next;
		return two_byte_forms[next];
	}
	if (escape == 0x0f) {
		map = next == 0x38 ? 2 : 3;
	} else {
		map = escape == 0xc5 ? 1 : next & 7;
		cursor_skip(code, escape == 0x62 ? 2 : escape == 0xc4);
	}
	if (escape == 0xc4 && !(next & 0x20))
		*rex = REX_B;
	next = cursor_u8(code);
	/* Code that is short of registers may keep even its stack pointer in a vector register. */
	instruction->opcode =
		escape == 0xc4 && map == 1 && next == 0x7e ? X86_TWO_BYTE | next : X86_VECTOR;
	return map == 1 ? two_byte_forms[next] : map == 3 ? 'B' : 'm';
}

static unsigned int immediate_bytes(char form, bool is_short,
				    const struct x86_instruction *instruction)
{
	static const uint8_t fixed[128] = {
		['b'] = 1, ['B'] = 1, ['w'] = 2, ['e'] = 3, ['d'] = 4, ['a'] = 8
	};
	unsigned int word = is_short && !instruction->is_wide ? 2 : 4;

	if (form == 'g')
		return (instruction->reg & 7) > 1 ? 0 : instruction->opcode == 0xf6 ? 1 : word;
	if (form == 'v')
		return instruction->is_wide ? 8 : word;
	return form == 'z' || form == 'Z' ? word : fixed[(uint8_t)form];
}

bool x86_instruction_read(struct cursor *code, struct x86_instruction *instruction)
{
	uint8_t opcode = cursor_u8(code), rex = 0;
	char form = one_byte_forms[opcode];
	bool is_short = false;

	for (int i = 0; i < PREFIXES_MAX && (form == 'p' || form == 'r'); i++) {
		is_short |= opcode == 0x66;
		rex = form == 'r' ? opcode : 0;
		opcode = cursor_u8(code);
		form = one_byte_forms[opcode];
	}
	*instruction = (struct x86_instruction){ .opcode = opcode,
						 .is_wide = rex & REX_W,
						 .opcode_reg = (opcode & 7) | (rex & REX_B ? 8 : 0),
						 .reg = X86_NO_REG,
						 .rm = X86_NO_REG,
						 .base = X86_NO_REG };
	if (form == '#')
		form = read_escaped_form(code, &rex, instruction);
	if (form == 'x' || form == 'p' || form == 'r' || form == '#')
		return false;
	if (form == 'm' || form == 'B' || form == 'Z' || form == 'g')
		read_modrm(code, rex, instruction);
	instruction->immediate = read_signed(code, immediate_bytes(form, is_short, instruction));
	return !code->failed;
}
