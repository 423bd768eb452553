/* Searches with a regular expression that PCRE2 has compiled to machine code, for half a second. */
#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>
#include <stdlib.h>

#include "../spin.h"

int main(void)
{
	static unsigned char text[200000];
	pcre2_match_data *found = pcre2_match_data_create(8, NULL);
	PCRE2_SIZE error_at;
	int error;
	pcre2_code *code = pcre2_compile((PCRE2_SPTR) "(a|b)+ \\w+ c{9}x?\\d",
					 PCRE2_ZERO_TERMINATED, 0, &error, &error_at, NULL);

	for (size_t i = 0; i < sizeof(text); i++)
		text[i] = (unsigned char)"ab c"[random() % 4];
	if (pcre2_jit_compile(code, PCRE2_JIT_COMPLETE))
		return 1;
	while (thread_cpu_seconds() < 0.5)
		pcre2_match(code, text, sizeof(text), 0, 0, found, NULL);
	return 0;
}
