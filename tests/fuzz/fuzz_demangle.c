#include <string.h>

#include "fuzz.h"
#include "symbols/demangle/demangle.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	auto_buf struct buf out = { 0 };
	const char *name = fuzz_text(data, size), *readable = demangle(name, &out);

	FUZZ_CHECK(readable == name || (*readable && out.len <= DEMANGLED_MAX_BYTES + size));
	return 0;
}
