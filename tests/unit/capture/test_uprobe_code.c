#include <dlfcn.h>

#include "capture/uprobe/code.h"
#include "object/object.h"
#include "unit.h"

#ifdef __x86_64__

#define FUNCTION(name, code)                                                                       \
	extern const char name[];                                                                  \
	__asm__(".pushsection .text\n" #name ":\n.cfi_startproc\n" code                            \
		"\n.cfi_endproc\n.popsection")

FUNCTION(tests_first, "test %rdi, %rdi\nje 1f\nnop\n1: ret");
FUNCTION(changes_second, "mov %rdi, %rsi\npush %rbx\npop %rbx\nret");
FUNCTION(moves_stack, "sub $8, %rsp\npush %rbx\nadd $16, %rsp\nret");
FUNCTION(loops_back, "xor %eax, %eax\n1: add $1, %eax\ncmp %edi, %eax\njne 1b\nret");
FUNCTION(hides_ret, "mov $0xc3c3c3c3, %eax\nret");
FUNCTION(jumps_on, "test %rdi, %rdi\n{disp32} jne hides_ret\nret");
FUNCTION(jumps_anywhere, "test %rdi, %rdi\nje 1f\njmp *%rdi\n1: ret");

static struct elf_file *open_self(void)
{
	struct object *object with_cleanup(object_unrefp) = NULL;
	struct elf_file *file = NULL;

	REQUIRE_OK(object_open_path("/proc/self/exe", &object));
	REQUIRE(!object_open_elf(object, &file));
	return file;
}

static uint64_t vaddr_of(const struct elf_file *file, const char *function)
{
	Dl_info info;

	REQUIRE(dladdr(function, &info));
	return (uintptr_t)function -
	       (file->header.e_type == ET_DYN ? (uintptr_t)info.dli_fbase : 0);
}

static uint64_t cheap_offset(const struct elf_file *file, const char *function,
			     unsigned int arguments)
{
	return code_find_cheap_entry(file, vaddr_of(file, function), arguments) -
	       vaddr_of(file, function);
}

TEST(entry_moves_only_where_each_call_passes_once_with_its_arguments)
{
	struct elf_file *file with_cleanup(elf_file_closep) = open_self();

	CHECK_EQ(cheap_offset(file, tests_first, 4), 3);
	CHECK_EQ(cheap_offset(file, changes_second, 1), 3);
	CHECK_EQ(cheap_offset(file, changes_second, 2), 0);
	CHECK_EQ(cheap_offset(file, moves_stack, 0), 0);
	CHECK_EQ(cheap_offset(file, loops_back, 1), 0);
	CHECK_EQ(cheap_offset(file, jumps_anywhere, 1), 0);
}

TEST(exits_are_whole_instructions_also_past_a_tail_call)
{
	struct elf_file *file with_cleanup(elf_file_closep) = open_self();
	code_addr_vec exits auto_vec = { 0 };
	bool is_whole;

	REQUIRE_OK(code_find_exits(file, vaddr_of(file, jumps_on), &exits, &is_whole));
	REQUIRE_EQ(exits.len, 2);
	CHECK_EQ(exits.items[0], vaddr_of(file, jumps_on) + 9);
	CHECK_EQ(exits.items[1], vaddr_of(file, hides_ret) + 5);
	CHECK(is_whole);
	REQUIRE_OK(code_find_exits(file, vaddr_of(file, jumps_anywhere), &exits, &is_whole));
	CHECK_EQ(exits.len, 3);
	CHECK(!is_whole);
}

#endif
