#include "profile/made.h"
#include "unit.h"

TEST(other_tools_files_survive_each_failed_allocation)
{
	static const char *const texts[] = {
		"a 1/1 1.000: 1 faults:\n\t1 f (inlined)\n\t1 g (/a)\n\na 1 2.000: 1 cycles: 1 f\n",
		"@[\n    f+1\n, a]: 1\n",
		"    f\n    -    a (1)\n        1\n",
		("{\"shared\": {\"frames\": [{\"name\": \"f\", \"file\": \"a\"}]},"
		 " \"profiles\": [{\"name\": \"a\", \"samples\": [[0]], \"weights\": [1]}, {}]}"),
		("{\"nodes\": [{\"id\": 1, \"children\": [2]}, {\"id\": 2}],"
		 " \"samples\": [2, 1], \"timeDeltas\": [1, 1]}"),
	};

	for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
		FOR_EACH_ALLOC_FAILURE {
			struct profile *profile auto_profile = NULL;
			int ret = made_read(texts[i], strlen(texts[i]), "in", &profile, NULL);

			CHECK_ERR(ret, unit_alloc_failed() ? -ENOMEM : 0);
		}
	}
}
