/* Runs the registered tests whose "file:name" contains an argument, each file in its own process.
 */
#include <CUnit/CUnit.h>
#include <CUnit/TestRun.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "runner.h"
#include "unit.h"

enum {
	TEST_TIMEOUT_SECONDS = 120
};

/* Shared with the children, so that it outlives a crash. */
struct tally {
	unsigned int passed;
	unsigned int failed;
	const struct unit_test *running;
};

static struct unit_test *first_test;
static struct unit_test **last_link = &first_test;

void unit_register(struct unit_test *test)
{
	*last_link = test;
	last_link = &test->next;
}

static const char *file_of(const struct unit_test *test)
{
	return test->file + strlen("tests/unit/");
}

static bool is_chosen(const struct unit_test *test, char **patterns)
{
	char full_name[512];

	if (!*patterns)
		return true;
	snprintf(full_name, sizeof(full_name), "%s:%s", file_of(test), test->name);
	for (; *patterns; patterns++)
		if (strstr(full_name, *patterns))
			return true;
	return false;
}

static bool run_test(CU_pSuite suite, const struct unit_test *test)
{
	CU_pTest added = CU_add_test(suite, test->name, test->run);
	bool ran;

	unit_random_seed(test->name);
	alarm(TEST_TIMEOUT_SECONDS);
	ran = added && CU_run_test(suite, added) == CUE_SUCCESS;
	unit_fail_alloc(0);
	unit_files_release();
	return ran && CU_get_number_of_failures() == 0;
}

static bool same_file(const struct unit_test *test, const struct unit_test *other)
{
	return test && strcmp(test->file, other->file) == 0;
}

static void run_file(const struct unit_test *first, char **patterns, struct tally *tally)
{
	CU_pSuite suite;

	CU_initialize_registry();
	suite = CU_add_suite(first->file, NULL, NULL);
	for (const struct unit_test *test = first; same_file(test, first); test = test->next) {
		if (!is_chosen(test, patterns))
			continue;
		tally->running = test;
		if (run_test(suite, test)) {
			tally->passed++;
		} else {
			tally->failed++;
			printf("FAILED %s:%s\n", file_of(test), test->name);
		}
	}
	tally->running = NULL;
	CU_cleanup_registry();
}

/* Returns the test to go on from: after a crash that is the next one, else the next file's first.
 */
static const struct unit_test *run_in_child(const struct unit_test *first, char **patterns,
					    struct tally *tally)
{
	const struct unit_test *next = first;
	int status = 0;
	pid_t child;

	tally->running = NULL;
	child = fork();
	if (child == 0) {
		run_file(first, patterns, tally);
		exit(0);
	}
	if (child < 0 || waitpid(child, &status, 0) < 0 || status != 0 || tally->running) {
		tally->failed++;
		printf("FAILED %s:%s (wait status %#x)\n", file_of(first),
		       tally->running ? tally->running->name : "at exit", (unsigned int)status);
		if (tally->running)
			return tally->running->next;
	}
	while (same_file(next, first))
		next = next->next;
	return next;
}

int main(int argc, char **argv)
{
	struct tally *tally = mmap(NULL, sizeof(*tally), PROT_READ | PROT_WRITE,
				   MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	char **patterns = argv + (argc > 0);

	if (tally == MAP_FAILED) {
		perror("mmap");
		return 1;
	}
	setvbuf(stdout, NULL, _IOLBF, 0);
	for (const struct unit_test *test = first_test; test;)
		test = is_chosen(test, patterns) ? run_in_child(test, patterns, tally) : test->next;
	printf("%u passed, %u failed\n", tally->passed, tally->failed);
	return tally->failed || !tally->passed;
}
