#include "capture/host/hazard.h"
#include "capture/uprobe/link.h"
#include "unit.h"

#ifdef __x86_64__
TEST(trampoline_is_a_hazard_until_seccomp_lets_it_pass)
{
	CHECK(!uprobe_trampoline_is_hazard(LINUX(6, 10, 14)));
	CHECK(uprobe_trampoline_is_hazard(LINUX(6, 11, 0)));
	CHECK(uprobe_trampoline_is_hazard(LINUX(6, 12, 13)));
	CHECK(!uprobe_trampoline_is_hazard(LINUX(6, 12, 14)));
	CHECK(uprobe_trampoline_is_hazard(LINUX(6, 13, 2)));
	CHECK(!uprobe_trampoline_is_hazard(LINUX(6, 13, 3)));
}
#endif
