#include "object/disassembler.h"

#define CAPSTONE_AARCH64_COMPAT_HEADER /* Capstone 6 keeps CS_ARCH_ARM64 only with this */
#include <capstone/capstone.h>
#include <elf.h>

#include "base/dynlib.h"
#include "base/text/parse.h"

#define TEXT_OF(number) #number
#define SONAME(major) "libcapstone.so." TEXT_OF(major)
#define PACKAGE(major) "libcapstone" TEXT_OF(major)

/*
 * Capstone's structs change with each major version, so only the version built against is loaded.
 */
#define CAPSTONE_CALLS(X)                                                                          \
	X(cs_open) X(cs_close) X(cs_option) X(cs_malloc) X(cs_free) X(cs_disasm_iter) X(cs_strerror)
DYNLIB_DEFINE_LINKABLE(capstone, CAPSTONE_CALLS, PACKAGE(CS_API_MAJOR), SONAME(CS_API_MAJOR));

#define X86_MAX_BYTES 15
#define ARM64_BYTES 4

static const struct architecture {
	unsigned int machine;
	cs_arch arch;
	cs_mode mode;
} architectures[] = {
	{ EM_X86_64, CS_ARCH_X86, CS_MODE_64 },
	{ EM_386, CS_ARCH_X86, CS_MODE_32 },
	{ EM_AARCH64, CS_ARCH_ARM64, CS_MODE_ARM },
};

struct disassembler {
	struct capstone api;
	const struct architecture *architecture;
	csh handle;
	cs_insn *decoded;
};

static int open_capstone(struct disassembler *d, bool intel_syntax, struct error *err)
{
	cs_err code = d->api.cs_open(d->architecture->arch, d->architecture->mode, &d->handle);

	if (!code && d->architecture->arch == CS_ARCH_X86 && !intel_syntax)
		code = d->api.cs_option(d->handle, CS_OPT_SYNTAX, CS_OPT_SYNTAX_ATT);
	if (!code)
		code = d->api.cs_option(d->handle, CS_OPT_DETAIL, CS_OPT_ON);
	if (code)
		return error_set(err, -ENOTSUP, "Capstone: %s", d->api.cs_strerror(code));
	d->decoded = d->api.cs_malloc(d->handle);
	return d->decoded ? 0 : -ENOMEM;
}

int disassembler_new(unsigned int machine, bool intel_syntax, struct disassembler **disassembler,
		     struct error *err)
{
	struct disassembler *made with_cleanup(disassembler_freep) = calloc(1, sizeof(*made));
	int ret;

	if (!made)
		return -ENOMEM;
	for (size_t i = 0; i < ARRAY_SIZE(architectures); i++) {
		if (architectures[i].machine == machine)
			made->architecture = &architectures[i];
	}
	if (!made->architecture)
		return error_set(err, -ENOTSUP, "its code is for ELF machine %u, not x86 or arm64",
				 machine);
	ret = capstone_load(&made->api, err) ?: open_capstone(made, intel_syntax, err);
	if (!ret)
		*disassembler = take_ptr(made);
	return ret;
}

void disassembler_free(struct disassembler *disassembler)
{
	if (!disassembler)
		return;
	if (disassembler->decoded)
		disassembler->api.cs_free(disassembler->decoded, 1);
	if (disassembler->handle)
		disassembler->api.cs_close(&disassembler->handle);
	free(disassembler);
}

/* A direct branch has its target as its last operand: "0x1234", or "x0, #0x1234" on arm64. */
static bool find_target(const cs_insn *decoded, uint64_t *target)
{
	const cs_detail *detail = decoded->detail;
	const char *space = strrchr(decoded->op_str, ' '),
		   *last = space ? space + 1 : decoded->op_str;
	bool branches = false;

	for (size_t i = 0; i < detail->groups_count; i++) {
		uint8_t group = detail->groups[i];

		branches |= group == CS_GRP_JUMP || group == CS_GRP_CALL;
	}
	return branches && parse_hex(last + (*last == '#'), target);
}

/* The length of a ModRM byte with the SIB byte and displacement that follow it. */
static size_t x86_operand_bytes(const uint8_t *modrm)
{
	unsigned int mode = modrm[0] >> 6, has_index = mode != 3 && (modrm[0] & 7) == 4;
	unsigned int base = modrm[has_index] & 7;

	return 1 + has_index + (mode == 1 ? 1 : mode == 2 || (mode == 0 && base == 5) ? 4 : 0);
}

/*
 * Capstone lacks many AVX-512 and mask instructions, which glibc's hottest functions use. Their VEX
 * or EVEX prefix tells their length, so the instructions after them are still cut rightly.
 */
static size_t x86_unknown_bytes(const uint8_t *code, size_t size)
{
	static const uint8_t with_immediate[] = { 0x70, 0x71, 0x72, 0x73, 0xc2, 0xc4, 0xc5, 0xc6 };
	uint8_t bytes[X86_MAX_BYTES] = { 0 };
	size_t prefix = code[0] == 0x62 ? 4 : code[0] == 0xc4 ? 3 : code[0] == 0xc5 ? 2 : 0;
	unsigned int map;
	bool has_immediate;

	memcpy(bytes, code, MIN(size, sizeof(bytes)));
	if (bytes[0] == 0x0f && bytes[1] == 0x01) /* rdpkru, serialize and others of the system */
		return 2 + x86_operand_bytes(bytes + 2);
	if (!prefix)
		return 1;
	map = prefix == 2 ? 1 : bytes[1] & 7;
	has_immediate = map == 3 ||
			(map == 1 && memchr(with_immediate, bytes[prefix], sizeof(with_immediate)));
	return prefix + 1 + x86_operand_bytes(bytes + prefix + 1) + has_immediate;
}

static void describe_unknown(const struct disassembler *d, const uint8_t *code, size_t size,
			     struct instruction *instruction)
{
	size_t len =
		d->architecture->arch == CS_ARCH_X86 ? x86_unknown_bytes(code, size) : ARM64_BYTES;

	*instruction = (struct instruction){ (uint32_t)MIN(len, size), .mnemonic = "(bad)" };
	for (size_t i = 0; i < instruction->size_bytes; i++)
		snprintf(instruction->operands + 3 * i, 4, "%02x ", code[i]);
	instruction->operands[3 * instruction->size_bytes - 1] = '\0';
}

void disassembler_decode(struct disassembler *disassembler, const uint8_t *code, size_t size,
			 uint64_t address, struct instruction *instruction)
{
	cs_insn *decoded = disassembler->decoded;
	const uint8_t *next = code;
	size_t left = size;

	if (!disassembler->api.cs_disasm_iter(disassembler->handle, &next, &left, &address,
					      decoded)) {
		describe_unknown(disassembler, code, size, instruction);
		return;
	}
	*instruction = (struct instruction){ .size_bytes = decoded->size };
	instruction->has_target = find_target(decoded, &instruction->target);
	snprintf(instruction->mnemonic, sizeof(instruction->mnemonic), "%s", decoded->mnemonic);
	snprintf(instruction->operands, sizeof(instruction->operands), "%s", decoded->op_str);
}
