#include "base/clock.h"
#include "cli/options/groups.h"
#include "cli/options/invocation.h"
#include "unit.h"

struct args {
	struct capture_target target;
	uint64_t size, every_ns;
	text_vec labels;
	const char *name;
};

static const struct option_spec specs[] = {
	{ "max-size", 's', "SIZE", "", OPTION_SIZE(struct args, size), .max = GIB },
	{ "every", 0, "TIME", "", OPTION_DURATION(struct args, every_ns), .min = NS_PER_MS },
	{ "label", 'l', "K=V", "", OPTION_TEXTS(struct args, labels) },
	{ "name", 'n', "NAME", "", OPTION_TEXT(struct args, name) },
	{ 0 },
};

static const struct option_group group = { "Own", specs };

static const struct command command = {
	.name = "try",
	.usage = "[FILE]",
	.options = (const struct option_use[]){ { .group = &group },
						{ &target_group, 0, "pid all cpu" },
						{ 0 } },
	.args_size = sizeof(struct args),
	.defaults = &(const struct args){ .name = "default" },
	.max_operands = 2,
	.reads_environment = true,
};

#define WORDS(...) ((char *const[]){ __VA_ARGS__, NULL })

TEST(every_spelling_of_a_value_is_read)
{
	FOR_EACH_ALLOC_FAILURE {
		struct invocation call with_cleanup(invocation_free) = { 0 };
		int ret = invocation_parse(&call, &command,
					   WORDS("-aqp1,2", "-", "--pid", "2 3", "--max-size=1.5K",
						 "-l", "a=b", "--label=c=d", "-C", "0,2-3", "--",
						 "-v"),
					   NULL);
		const struct args *args = call.args;

		if (!CHECK_ERR(ret, unit_alloc_failed() ? -ENOMEM : 0) || ret)
			continue;
		CHECK(args->target.all && call.quiet && !call.verbose);
		REQUIRE_EQ(args->target.pids.len, 3);
		CHECK_MEM(args->target.pids.items, ((uint32_t[]){ 1, 2, 3 }), 12);
		CHECK_EQ(args->target.cpus.len, 3);
		CHECK_EQ(args->size, 1536);
		CHECK_STR(args->labels.items[1], "c=d");
		CHECK_STR(args->name, "default");
		CHECK_STR(call.operands.items[0], "-");
		CHECK_STR(call.operands.items[1], "-v");
		CHECK_STR(call.operands.items[2], NULL);
	}
}

TEST(mistakes_are_named)
{
	static const struct {
		char *words[4];
		const char *want;
	} cases[] = {
		{ { "--lable", "x" }, "unknown option --lable: did you mean --label?" },
		{ { "--size" }, "unknown option --size: did you mean --max-size?" },
		{ { "-pid", "1" }, "unknown option -pid: did you mean --pid?" },
		{ { "--cgroup" }, "unknown option --cgroup: see kprof try --help" },
		{ { "-aZ" }, "unknown option -Z: see kprof try --help" },
		{ { "-n" }, "-n needs a value: -n NAME" },
		{ { "--name=" }, "--name needs a value: --name NAME" },
		{ { "-n", "--all" }, "-n needs a value: -n NAME" },
		{ { "--all=1" }, "--all takes no value" },
		{ { "-s2G" }, "bad -s '2G': the most allowed is 1073741824 bytes" },
		{ { "--every", "0" }, "bad --every '0': the least allowed is 0.001s" },
		{ { "-p", "4294967297" }, "bad -p '4294967297': expected IDs" },
		{ { "a", "b", "c" }, "unexpected argument 'c'" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct invocation call with_cleanup(invocation_free) = { 0 };
		struct error err = { 0 };

		CHECK_EQ(invocation_parse(&call, &command, cases[i].words, &err), STATUS_USAGE);
		CHECK_CONTAINS(err.text, cases[i].want);
	}
}

TEST(environment_fills_only_what_was_not_given)
{
	struct invocation call with_cleanup(invocation_free) = { 0 };
	const struct args *args;

	setenv("KPROF_NAME", "loses", 1);
	setenv("KPROF_MAX_SIZE", "2K \r", 1);
	setenv("KPROF_LABEL", "a=b, c=d ,", 1);
	setenv("KPROF_ALL", "false", 1);
	CHECK_OK(invocation_parse(&call, &command, WORDS("-n", "wins"), NULL));
	clearenv();
	args = call.args;
	CHECK_STR(args->name, "wins");
	CHECK_EQ(args->size, 2048);
	CHECK(!args->target.all);
	REQUIRE_EQ(args->labels.len, 2);
	CHECK_STR(args->labels.items[1], "c=d");
}

TEST(no_command_has_two_options_of_one_name_or_letter)
{
	for (size_t i = 0; command_at(i); i++) {
		VEC(const struct option_spec *) seen auto_vec = { 0 };

		command_for_each_use(use, command_at(i))
			option_for_each(spec, use) {
				vec_for_each(other, &seen)
					CHECK_MSG(strcmp((*other)->name, spec->name) != 0 &&
							  (!spec->letter ||
							   spec->letter != (*other)->letter),
						  "%s --%s", command_at(i)->name, spec->name);
				CHECK_EQ(!spec->value, spec->type == &option_flag);
				REQUIRE_OK(vec_push(&seen, spec));
			}
	}
}
