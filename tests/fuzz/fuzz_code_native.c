/* Instructions of the host's processor. */
#include "code_reading.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	return fuzz_code_reading(data, size);
}
