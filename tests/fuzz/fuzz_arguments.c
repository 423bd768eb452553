/* The first byte picks a command, and NULs separate its arguments. */
#include "base/text/pattern.h"
#include "capture/host/hazard.h"
#include "cli/options/invocation.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct invocation call with_cleanup(invocation_free) = { 0 };
	char *text = fuzz_text(data, size), *words[16] = { NULL };
	struct error err = { 0 };
	size_t count = 0;
	int ret;

	pattern_is_small(text);
	/* Within that limit, regcomp() can still take seconds over an expression. */
	if (!size || !command_at(data[0]) || memchr(data, '{', size) || memchr(data, '(', size))
		return 0;
	for (char *word = text + 1; word < text + size && count < 15; word += strlen(word) + 1)
		words[count++] = word;
	if (count >= 3)
		kernel_version_parse(words[0], words[1], words[2]);
	ret = invocation_parse(&call, command_at(data[0]), words, &err);
	FUZZ_CHECK(!ret || (ret == STATUS_USAGE && err.text[0]));
	return 0;
}
