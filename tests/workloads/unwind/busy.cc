// Ordinary C++: containers and strings, for some seconds of CPU time.
#include <algorithm>
#include <ctime>
#include <map>
#include <string>
#include <vector>

static size_t work()
{
	std::map<std::string, std::vector<int>> words;

	for (int i = 0; i < 2000; i++) {
		auto &numbers = words[std::to_string(i * 7919 % 501)];

		numbers.push_back(i * 31 % 97);
		std::stable_sort(numbers.begin(), numbers.end());
	}
	return words.size();
}

int main(int, char **argv)
{
	const double seconds = std::stod(argv[1]);
	size_t sum = 0;

	while (std::clock() < seconds * CLOCKS_PER_SEC)
		sum += work();
	return !sum;
}
