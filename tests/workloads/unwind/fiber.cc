// Switches to a fiber of Boost.Context and back, for a third of a second.
#include <boost/context/fiber.hpp>

#include "../spin.h"

using boost::context::fiber;

static volatile long sink;

extern "C" NOINLINE void in_fiber()
{
	for (int i = 0; i < 20; i++)
		sink = sink + 1;
}

extern "C" NOINLINE void driver()
{
	bool is_done = false;
	fiber other{ [&is_done](fiber &&back) {
		while (!is_done) {
			in_fiber();
			back = std::move(back).resume();
		}
		return std::move(back);
	} };

	while (thread_cpu_seconds() < 0.3)
		for (int i = 0; i < 10000; i++)
			other = std::move(other).resume();
	is_done = true;
	other = std::move(other).resume();
}

int main()
{
	driver();
}
