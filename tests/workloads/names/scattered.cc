// A unit whose inlined calls have lists of ranges. -DUNIT names its function.
#include <algorithm>
#include <vector>

int UNIT(int count);

int UNIT(int count)
{
	std::vector<int> numbers;

	for (int i = 0; i < count; i++)
		numbers.push_back(i * 7919 % 1009);
	std::make_heap(numbers.begin(), numbers.end(), [](int a, int b) { return a % 9 < b % 9; });
	return numbers[0];
}
