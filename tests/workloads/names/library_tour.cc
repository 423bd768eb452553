// More than 100,000 bytes of optimised C++, nearly all of it inlined from the standard library.
#include <algorithm>
#include <functional>
#include <future>
#include <iostream>
#include <map>
#include <regex>
#include <unordered_map>

template <typename Text> static size_t count_words(const Text &text, const Text &pattern)
{
	const std::basic_regex<typename Text::value_type> word(pattern);
	std::regex_iterator<typename Text::const_iterator> match(text.begin(), text.end(), word),
		end;
	std::unordered_map<Text, size_t> counts;

	std::for_each(match, end, [&](const auto &found) { counts[found.str()]++; });
	return std::map<Text, size_t>(counts.begin(), counts.end()).size();
}

int main(int, char **argv)
{
	auto wide = std::async([] { return count_words<std::wstring>(L"a b", L"\\w+"); });

	std::cout << count_words<std::string>(argv[0], "\\w+") + wide.get() << '\n';
}
