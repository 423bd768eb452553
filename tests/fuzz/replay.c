/* Without libFuzzer, whose main() wins, a fuzzer runs once on each file that it is given. */
#include <fcntl.h>

#include "base/io/file.h"
#include "fuzz.h"

__attribute__((weak)) int main(int argc, char **argv)
{
	for (int i = 1; i < argc; i++) {
		auto_buf struct buf input = { 0 };

		if (file_read(AT_FDCWD, argv[i], GIB, &input))
			return 1;
		LLVMFuzzerTestOneInput((const uint8_t *)buf_str(&input), input.len);
	}
	return argc < 2;
}
