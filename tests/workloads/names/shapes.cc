// C++ with much inlining: templates, lambdas, containers and anonymous namespaces.
#include <algorithm>
#include <map>
#include <string>
#include <vector>

#include "spin.h"

namespace shapes
{
namespace
{
inline __attribute__((always_inline)) void hidden(double seconds)
{
	SPIN(seconds);
}
} // namespace

template <typename T> struct Grid {
	NOINLINE std::string fill(double seconds, T) const
	{
		hidden(seconds);
		return "done";
	}
};
} // namespace shapes

int main(int argc, char **argv)
{
	std::map<std::string, std::vector<int>> table;

	for (int i = 0; i < argc; i++)
		table[argv[i]].push_back(i);
	for (auto &row : table)
		std::stable_sort(row.second.begin(), row.second.end(),
				 [](int a, int b) { return a > b; });
	return shapes::Grid<int>().fill(argc > 1 ? std::stod(argv[1]) : 600, 1).empty();
}
