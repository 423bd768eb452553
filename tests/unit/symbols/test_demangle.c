#include "base/text/text.h"
#include "symbols/demangle/demangle.h"
#include "unit.h"

TEST(names_lose_parameters_and_hashes)
{
	static const char *const cases[][2] = {
		{ "main", "main" },
		{ "hot.constprop.0", "hot.constprop.0" },
		{ "_Zebra", "_Zebra" },
		{ "_ZN3foo", "_ZN3foo" },
		{ "_Ring", "_Ring" },
		{ "_ZNK2ns4GridIiE4fillEdi", "ns::Grid<int>::fill" },
		{ "_Z3maxIiET_S0_S0_", "max<int>" },
		{ "_Z4workv.cold", "work" },
		{ "_Z4workv@plt", "work@plt" },
		{ "_Z4nameB5cxx11v", "name" },
		{ "_ZN12_GLOBAL__N_14Task3runEv", "(anonymous namespace)::Task::run" },
		{ "_ZZNK1A1fEPFviEENKUlcE_clEc", "A::f::{lambda#1}::operator()" },
		{ "_ZZN1AclEiEN1B1gEv", "A::operator()::B::g" },
		{ "_ZZ1fIJiEEvDpT_ENKUlvE_clEv", "f<int>::{lambda#1}::operator()" },
		{ "_ZNSt8functionIFviEEclEi", "std::function<void (int)>::operator()" },
		{ "_ZThn8_N1A1fEi", "non-virtual thunk to A::f" },
		{ "_ZN4grid13Grid$LT$T$GT$4fill17h0123456789abcdefE", "grid::Grid<T>::fill" },
		{ "_ZN4grid4main17h0123456789abcdefE.llvm.123", "grid::main" },
		{ "_RNvNtCs1234_7mycrate3foo3bar", "mycrate::foo::bar" },
		{ "_RINvCs1234_7mycrate3sumAhj2_EB2_.llvm.9", "mycrate::sum::<[u8; 2]>" },
	};
	auto_buf struct buf out = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		CHECK_STR(demangle(cases[i][0], &out), cases[i][1]);
}

static void repeat(struct buf *text, const char *piece, size_t count)
{
	while (count--)
		buf_puts(text, piece);
}

TEST(long_name_is_whole)
{
	auto_buf struct buf name = { 0 }, want = { 0 }, out = { 0 };

	buf_puts(&name, "_ZN");
	repeat(&name, "9abcdefghi", 400);
	buf_puts(&name, "1fEv");
	repeat(&want, "abcdefghi::", 400);
	buf_puts(&want, "f");
	CHECK_STR(demangle(name.data, &out), want.data);
}

/* Each level names the one before twice. */
static void add_doubling(struct buf *name)
{
	static const char digits[] = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ";

	repeat(name, "S0_I", 34);
	buf_puts(name, "S1_");
	for (int i = 1; i <= 34; i++)
		buf_printf(name, "S%c_E", digits[i]);
}

TEST(hostile_name_comes_back_as_it_is)
{
	struct buf names[7] = { 0 };
	auto_buf struct buf out = { 0 };

	buf_puts(&names[0], "_Z1fI1aIiE");
	add_doubling(&names[0]);
	buf_puts(&names[0], "Evv");

	buf_puts(&names[1], "_Z1fIDp1aI1bIiE");
	add_doubling(&names[1]);
	buf_puts(&names[1], "EEvv");

	buf_puts(&names[2], "_ZN1acv");
	repeat(&names[2], "T_I", 60);
	buf_puts(&names[2], "i");
	repeat(&names[2], "E", 61);

	buf_puts(&names[3], "_Z1fI");
	repeat(&names[3], "P", MANGLED_MAX_BYTES - 16);
	buf_puts(&names[3], "iEvv");

	buf_puts(&names[4], "_Z1fI");
	repeat(&names[4], "1aIRT_E", 500);
	buf_puts(&names[4], "Evv");

	buf_puts(&names[5], "_RNvC1a1bINvC1a1bFGzzzzzzzzzz_EuE");

	buf_puts(&names[6], "_ZN");
	repeat(&names[6], "1a", MANGLED_MAX_BYTES);
	buf_puts(&names[6], "Ev");

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		CHECK_MSG(demangle(names[i].data, &out) == names[i].data, "name %zu", i);
		buf_free(&names[i]);
	}
}

TEST(demangling_without_memory_gives_the_linkers_name)
{
	FOR_EACH_ALLOC_FAILURE {
		auto_buf struct buf out = { 0 };
		const char *name = demangle("_ZN2ns4workEv", &out);

		CHECK(!strcmp(name, "ns::work") ||
		      (unit_alloc_failed() && !strcmp(name, "_ZN2ns4workEv")));
	}
}
