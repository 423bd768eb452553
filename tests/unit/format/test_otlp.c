#include "format/otlp/conventions.h"
#include "format/otlp/otlp.h"
#include "profile/made.h"
#include "unit.h"

TEST(otlp_is_whole_or_refused_after_each_failed_allocation)
{
	struct profile *profile auto_profile = made_wall();
	auto_buf struct buf whole = { 0 };

	made_add_wait(profile, "process=p,pid=1,thread=t,tid=2", "a;b_[i];c_[k]", 1, 2, 0);
	made_add_wait(profile, "process=q,cgroup=/", "a;d;e;f", 5, 1, 0);
	REQUIRE_OK(otlp_encode(profile, 3, &whole));
	FOR_EACH_ALLOC_FAILURE {
		auto_buf struct buf data = { 0 };
		int ret = otlp_encode(profile, 3, &data);

		CHECK_ERR(ret, unit_alloc_failed() ? -ENOMEM : 0);
		CHECK(ret || (data.len == whole.len && !memcmp(data.data, whole.data, data.len)));
	}
}

TEST(any_profile_can_be_written_as_otlp)
{
	for (int round = 0; round < 100; round++) {
		struct profile *profile auto_profile = made_at_random();
		auto_buf struct buf data = { 0 };

		CHECK_OK(otlp_encode(profile, unit_random_below(4), &data));
	}
}

TEST(a_frame_has_a_type_only_where_its_file_tells_the_runtime)
{
	static const struct {
		enum frame_kind kind;
		const char *file, *type;
	} cases[] = {
		{ FRAME_KERNEL, "", "kernel" },
		{ FRAME_USER, "", "native" },
		{ FRAME_USER, "/src/main.go", "go" },
		{ FRAME_USER, "src/lib.rs", "rust" },
		{ FRAME_INTERP, "/app/cart.py", "cpython" },
		{ FRAME_INTERP, "<frozen runpy>", "cpython" },
		{ FRAME_INTERP, "Cart.java", "jvm" },
		{ FRAME_INTERP, "file:///app/cart.mjs", "v8js" },
		{ FRAME_INTERP, "node:events", "v8js" },
		{ FRAME_INTERP, "cart.rb", "ruby" },
		{ FRAME_INTERP, "cart.php", "php" },
		{ FRAME_INTERP, "Cart.pm", "perl" },
		{ FRAME_INTERP, "Shop.dll", "dotnet" },
		{ FRAME_INTERP, "/usr/bin/script", "none" },
		{ FRAME_JIT, "", "none" },
		{ FRAME_MARK, "", "none" },
	};
	struct profile *profile auto_profile = made_cpu(100);

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct profile_location location = { .kind = cases[i].kind, .mapping = 1 };
		struct profile_line line = { 0 };

		REQUIRE_OK(profile_add_function(profile, "f", NULL, cases[i].file, &line.function));
		REQUIRE_OK(profile_add_lines(profile, &line, 1, &location.lines));
		CHECK_STR(otlp_frame_type(profile, &location) ?: "none", cases[i].type);
	}
}
