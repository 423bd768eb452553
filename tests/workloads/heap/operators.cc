// Calls each form of new and delete a few times, and has new throw.
#include <cstdint>
#include <new>

#include "sites.h"

static volatile size_t too_much = SIZE_MAX / 4;
static constexpr std::align_val_t line{ 256 };

extern "C" {
/* clang-format off */
SITE(by_new, 5, 100, 0, block = operator new(100); operator delete(block))
SITE(by_large_new, 2, 30 * MB, 0, block = operator new(30 * MB); operator delete(block))
SITE(by_sized_delete, 5, 200, 0, block = operator new(200); operator delete(block, 200))
SITE(by_array, 5, 3000, 0, block = operator new[](3000); operator delete[](block, 3000))
SITE(by_nothrow, 5, 400, 0, block = operator new(400, std::nothrow); operator delete(block, std::nothrow))
SITE(by_aligned, 5, 512, 0, block = operator new(512, line); operator delete(block, 512, line))
SITE(by_aligned_array, 5, 1024, 0, block = operator new[](1024, line, std::nothrow); operator delete[](block, line))
SITE(throws, 2, 0, 0, try { block = operator new(too_much); abort(); } catch (const std::bad_alloc &) {})
SITE(leaks_new, 5, 700, 700, block = operator new(700))
SITE(leaks_large_array, 1, 40 * MB, 40 * MB, block = operator new[](40 * MB))
/* clang-format on */
}

int main()
{
	sites_begin(false);
	by_new();
	by_large_new();
	by_sized_delete();
	by_array();
	by_nothrow();
	by_aligned();
	by_aligned_array();
#ifndef NEW_ABORTS
	throws();
#endif
	leaks_new();
	leaks_large_array();
}
