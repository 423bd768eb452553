// Calls shop::Cart::total() six times. Every other call throws, and each of the rest takes 30 ms.
#include <stdexcept>
#include <unistd.h>

#include "../spin.h"

namespace shop
{
struct Cart {
	int total(int round);
	int sum = 0;
};

NOINLINE int Cart::total(int round)
{
	if (round % 2 == 0)
		throw std::runtime_error("empty");
	return sum += usleep(30000);
}
} // namespace shop

int main()
{
	shop::Cart cart;
	int caught = 0;

	for (int round = 0; round < 6; round++) {
		try {
			cart.total(round);
		} catch (const std::exception &) {
			caught++;
		}
	}
	return caught != 3;
}
