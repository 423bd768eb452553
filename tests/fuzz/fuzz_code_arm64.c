/* Instructions of arm64, on any host. */
#include "../unit/unwind/arm64_reader.h"

#include "code_reading.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	return fuzz_code_reading(data, size);
}
